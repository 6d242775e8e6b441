#!/usr/bin/env bats
# runs-on: host amd64-6.1
# also-on: amd64-6.12 arm64-6.1 arm64-6.12
# guest: DISK=64M
#
# Each kind of object, on a workload that knows what it waits on.
# shellcheck disable=SC2016,SC2034

load ../lib/common

JQ_LIBRARY=objects

trace_kinds() { # WHEN ARGUMENT...
	local directory=$BATS_TEST_TMPDIR/files
	! in_guest || directory=/mnt/$BATS_TEST_NUMBER
	mkdir "$directory"
	[[ $(stat -fc %T "$directory") != tmpfs ]] || skip "needs a disk"
	workload_start "$WORKLOADS/objects/kinds" "$(realpath "$directory")" ${1:+"$1"}
	trace_start "${@:2}" -p "$WORKLOAD_PID" --format json
	workload_run
	trace_stop
}

@test "offwake names each kind of object" {
	trace_kinds '' offwake --objects
	assert_jq "$OUT" 'scenes_named($truth)'
}

@test "threads that were asleep before the trace have their objects too" {
	trace_kinds asleep offwake --objects
	assert_jq "$OUT" 'scenes_named($truth)'
}

@test "why names them as well" {
	host_only
	trace_kinds asleep why
	assert_jq "$OUT" '.rows += .idle | scenes_named($truth)'
}
