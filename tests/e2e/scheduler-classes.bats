#!/usr/bin/env bats
# runs-on: host
# also-on: amd64-6.1 amd64-6.12
#
# What a thread did before it was traced is asked of the scheduler, whose classes keep different
# books. Of the guests' kernels only the latest has sched_ext.
# shellcheck disable=SC2016

load ../lib/common

VETERAN=$WORKLOADS/kinds/veteran

taken_from_tasks_ns() { all_cpus_ns '$7 + $8 + $9'; }

teardown() {
	stop_started
	[[ -z ${SCHEDULER-} ]] || bpftool struct_ops unregister name "$SCHEDULER"
}

# These classes note the end of a run on a clock that stands still in interrupts and stolen time.
check_class() { # [COMMAND_PREFIX...]
	local before
	use_run
	before=$(taken_from_tasks_ns)
	workload_start "$@" "$VETERAN" renames
	trace_start wall --comm newcomer --format json
	workload_run
	trace_stop
	workload_end
	assert_jq "$OUT" '.rows | map(select(.state == "running")) | total(.ns)
		| named("its first run"; between(1; $truth[0].to_ns - $truth[0].from_ns + 1e8 + $taken))' \
		--argjson taken $(($(taken_from_tasks_ns) - before))

	before=$(taken_from_tasks_ns)
	workload_start "$@" "$VETERAN" sleeps
	trace_start why -p "$WORKLOAD_PID" --format json 0.1
	trace_wait
	assert_jq "$OUT" '$truth[0] as $slept | .rows + .idle | map(select(.comm == "retired"))[0].since
		| (sub("\\.[0-9]+"; "") | fromdate) + ("0" + match("\\.[0-9]+").string | tonumber)
		| . * 1e9 - $slept.epoch_ns
		| named("its sleep"; between($slept.from_ns - 15e7; $slept.to_ns + 15e7 + $taken))' \
		--argjson taken $(($(taken_from_tasks_ns) - before))
}

# bats test_tags=timing
@test "a real-time thread's past is neither in its first run nor in the date of its sleep" {
	chrt -f 1 true || skip "no real-time priority here"
	check_class chrt -f 1
}

# bats test_tags=timing
@test "nor is that of a thread under sched_ext, whose policy is still SCHED_OTHER" {
	guest_only
	[[ -e /sys/kernel/sched_ext ]] || skip "this kernel has no sched_ext"
	bpftool struct_ops register "$WORKLOADS/kinds/fifo.bpf.o"
	SCHEDULER=test_fifo
	check_class
	assert_equal "$(</sys/kernel/sched_ext/state)" enabled
}
