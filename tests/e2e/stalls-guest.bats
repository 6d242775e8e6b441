#!/usr/bin/env bats
# runs-on: amd64-6.1 arm64-6.12
# also-on: amd64-6.12 arm64-6.1
#
# The hook on system calls, on each kernel.
# shellcheck disable=SC2016,SC2034

load ../lib/common

JQ_LIBRARY=stalls

# bats test_tags=timing
@test "a loop that never sleeps has its stalls" {
	workload_start "$WORKLOADS/stalls/planted" flood 6000 5 400
	trace_start stalls -p "$WORKLOAD_PID" -m 300ms --format json
	workload_run
	trace_stop
	assert_jq "$OUT" 'planted_are_found($truth; 5)' --slurp
}
