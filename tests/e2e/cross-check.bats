#!/usr/bin/env bats
# runs-on: host
#
# why agrees with a second implementation that works from perf. `scripts/cross-check whole-build`
# does the same for a whole build.

load ../lib/common

check() { BPFPROF=$BPFPROF "$REPO/scripts/cross-check" "$1"; }

@test "on pgbench, with a row lock that an idle client holds" { check row-lock; }
@test "on clients of nginx, which asks an application, which asks Redis" { check three-tiers; }
@test "on a build of a few of bpfprof's files" { check few-files; }
