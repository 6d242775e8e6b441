#!/usr/bin/env bats
# runs-on:
# also-on: amd64-6.1
# guest: QEMU='-smp 2,maxcpus=240'
#
# A virtual machine that declares 240 CPUs and has two.
# shellcheck disable=SC2016

load ../lib/common

@test "why's maps are sized by the CPUs that are online, whose journals hold a burst" {
	local bytes cpus=/sys/devices/system/cpu
	assert_equal "$(<"$cpus/possible") $(<"$cpus/online")" '0-239 0-1'
	workload_start taskset -c 0 "$WORKLOADS/kinds/naps" 3000
	trace_start why -v -p "$WORKLOAD_PID" --format json
	kill -STOP "$TRACER_PID"
	workload_run
	kill -CONT "$TRACER_PID"
	trace_stop
	bytes=$(awk '/the maps of .* bytes$/ { sum += $(NF - 1) } END { print sum + 0 }' "$ERR")
	((bytes > 0 && bytes < 110000000)) || fail "the maps take $bytes bytes"
	assert_jq "$OUT" '(.losses.journal_full | equals(null)),
		(.rows + .idle | total(.blocked_ns) | at_least(2e9))'
}
