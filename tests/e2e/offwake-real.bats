#!/usr/bin/env bats
# runs-on: host
#
# A short form of scripts/real-programs.

load ../lib/common

check() { BPFPROF=$BPFPROF "$REPO/scripts/real-programs" --seconds 1 --stops 4 "$@"; }

@test "redis-server has whole stacks, and gdb agrees" { check redis; }
@test "PostgreSQL has whole stacks, and gdb agrees" { check postgres; }
@test "python3 has whole stacks, and gdb agrees" { check python; }
# JavaScript's frames have gaps until the loader has learnt node's files, which on a busy machine
# is over 1% of so short a trace. runtimes-node.bats checks those frames.
@test "node has whole native stacks, and gdb agrees" { check node --runtimes none; }
