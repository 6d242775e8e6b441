#!/usr/bin/env bats
# runs-on: host
#
# A short form of scripts/real-programs.

load ../lib/common

check() { BPFPROF=$BPFPROF "$REPO/scripts/real-programs" --seconds 1 --stops 4 "$1"; }

@test "redis-server has whole stacks, and gdb agrees" { check redis; }
@test "PostgreSQL has whole stacks, and gdb agrees" { check postgres; }
@test "python3 has whole stacks, and gdb agrees" { check python; }
@test "node has whole stacks, and gdb agrees" { check node; }
