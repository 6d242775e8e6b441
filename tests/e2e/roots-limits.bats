#!/usr/bin/env bats
# runs-on: host amd64-6.1
# also-on: amd64-6.12 arm64-6.1
#
# Roots that depend on how the machine is set up: its cgroups, its kernel workers, and who may
# sample its CPUs.
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers

load ../lib/common
load ../lib/container
load ../lib/agent

JQ_LIBRARY=roots
WORKERS_CPUMASK=/sys/devices/virtual/workqueue/cpumask

setup_file() {
	publish
	install -m 755 "$WORKLOADS/why/convoy" "$PUBLIC"
}

teardown() {
	stop_started
	[[ -z ${GROUP-} ]] || wait_until rmdir "$GROUP/below" "$GROUP"
	[[ -z ${CONTROLLERS-} ]] || echo -cpu >"$CONTROLLERS"
	[[ -z ${WORKERS_CPUS-} ]] || echo "$WORKERS_CPUS" >"$WORKERS_CPUMASK"
}

# The limit is on the parent of the cgroup that the process is in.
assert_limit_named() { # HIERARCHY FILE LIMIT
	GROUP=$1/bpfprof-test-$$
	mkdir -p "$GROUP/below"
	echo "$3" >"$GROUP/$2"
	background sh -c 'while :; do :; done'
	echo $! >"$GROUP/below/cgroup.procs"
	trace_start why -p $! --format json 1
	trace_wait
	assert_jq "$OUT" '.duration_ns as $all | .rows | map(select(.cause.name == "cgroup CPU limit"))
		| (total(.blocked_ns) | between($all / 2; $all)), every(.cause.file == $file)' \
		--arg file "$GROUP/$2"
}

@test "a CPU limit of cgroup v1 is named by its file" {
	local hierarchy
	hierarchy=$(findmnt -n -f -t cgroup -O cpu -o TARGET) || skip "the cpu controller is not in v1"
	assert_limit_named "$hierarchy" cpu.cfs_quota_us 5000
}

@test "a CPU limit of cgroup v2 is named by its file" {
	guest_only "enables a controller for the whole machine"
	CONTROLLERS=/sys/fs/cgroup/cgroup.subtree_control
	echo +cpu >"$CONTROLLERS"
	assert_limit_named /sys/fs/cgroup cpu.max '5000 100000'
}

assert_chain_through_worker() { # COMMAND...
	workload_start "$@"
	trace_start why -p "$WORKLOAD_PID" --format json
	workload_run
	trace_stop
	assert_jq "$OUT" 'reaches_the_sleep("read_terminal"; $truth),
		(all_rows | blocked_in("read_terminal") | largest(slept_in("fetch")).hops
			| map(.comm | sub("/.*"; "")) | equals(["kworker", "typist", "source"]))'
}

@test "a chain leads through a kernel worker and two processes" {
	guest_only "the host's kernel may withhold a worker's events"
	assert_chain_through_worker "$WORKLOADS/why/detours"
}

@test "so it does if the worker was woken for somebody else's job" {
	guest_only "confines the whole machine's workers"
	WORKERS_CPUS=$(<"$WORKERS_CPUMASK")
	echo 1 >"$WORKERS_CPUMASK"
	assert_chain_through_worker taskset 1 "$WORKLOADS/why/detours" crowded
}

# Two threads take turns to compute in crunch(), and bpfprof may not call perf_event_open.
start_without_perf_events() {
	[[ $TEST_PLACE == amd64-* ]] || skip "needs a machine with perf_event_paranoid=3"
	assert_equal "$(</proc/sys/kernel/perf_event_paranoid)" 3
	workload_start "${AS_NOBODY[@]}" "$PUBLIC/convoy" 2 "$1" 1000 100000
	TRACE_PREFIX=("${WITH_BOTH[@]}")
}

@test "with only CAP_BPF and CAP_PERFMON, why names where a root computed" {
	start_without_perf_events 5
	trace_start why -p "$WORKLOAD_PID" --format json
	workload_run
	trace_stop
	assert_jq "$OUT" '.rows | blocked_in("take_lock") | time_in(computed_in("crunch"))
		| within_points(10; $truth[0].computing_ns; $truth[0].waited_ns)'
}

MOSTLY_CRUNCHING='.rows | map(select(.state == "running")) | total(.ns) as $ran
	| ($ran | at_least(1e8)),
	(map(select(.complete and any(.user_stack[]; . == "crunch"))) | total(.ns) | at_least($ran * 0.8))'

@test "with only those, wall has running stacks" {
	start_without_perf_events 5
	trace_start wall -p "$WORKLOAD_PID" --format json
	workload_run
	trace_stop
	assert_jq "$OUT" "$MOSTLY_CRUNCHING"
}

@test "with only those, the agent has running stacks" {
	start_without_perf_events 10000
	agent_start -p "$WORKLOAD_PID" --collect waits
	workload_go
	fetch '/debug/pprof/wall?seconds=2&format=json'
	assert_jq "$BODY" "$MOSTLY_CRUNCHING"
}
