#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers
#
# A call to the kernel that fails is an error or a loss, and never a smaller count.

load ../lib/common
load ../lib/pmu

setup() { use_run; }

teardown() {
	stop_started
	remove_cgroups
}

# Calls of that KIND fail from the time that the trace has begun.
start_failing() { # KIND ARGUMENT...
	TRACE_PREFIX=(env LD_PRELOAD="$WORKLOADS/loader/failing.so" FAILING="$1" FAILING_AFTER="$RUN.now")
	rm -f "$RUN.now"
	trace_start "${@:2}"
	: >"$RUN.now"
}

@test "a map that cannot be walked is an error, not an empty report" {
	local command
	background sleep infinity
	for command in "stat --per-thread -e cs" "kwork -k workqueue" pmu-sched-audit; do
		# shellcheck disable=SC2086
		start_failing walk $command -p "${STARTED[0]}" --format json
		trace_stop INT 1
		assert_matches "$(<"$ERR")" 'cannot use the map [a-z]+: Cannot allocate memory; raise'
		[[ ! -s $OUT ]]
	done
}

@test "an account that cannot be read is a loss, and the others are counted" {
	FAILING=one-entry LD_PRELOAD=$WORKLOADS/loader/failing.so "$BPFPROF" stat --per-thread \
		-e task-clock --format json -o "$OUT" -- sh -c '/bin/true; /bin/true; :' 2>"$ERR"
	assert_jq "$OUT" '(.losses.account_unreadable | equals(1)), (.rows | length | equals(2))'
}

@test "stat gives up on a CPU that never settles" {
	background sleep infinity
	start_failing busy-cpu stat --per-thread -e cs -p "$!"
	trace_stop INT 1
	assert_contains "$(<"$ERR")" 'is stuck half way through reading its counters'
}

@test "stat ends if it cannot follow a task into another cgroup" {
	local pid
	make_cgroups 1
	background sleep infinity
	pid=$!
	start_failing one-cpu-call stat -e cs --cgroup "$CGROUP"
	echo "$pid" >"$CGROUP/1/cgroup.procs"
	trace_wait 1
	assert_contains "$(<"$ERR")" 'cannot run settle_cpu'
}
