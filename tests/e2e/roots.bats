#!/usr/bin/env bats
# runs-on: host
#
# why divides waits among their roots as the workloads' own clocks do, also on a busy machine.
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers

load ../lib/common

JQ_LIBRARY=roots

explain() { # WORKLOAD [ARGUMENT...]
	workload_start "$WORKLOADS/why/$1" "${@:2}"
	trace_start why -p "$WORKLOAD_PID" --format json
	workload_run
	trace_stop
	stop_started
}

setup_file() {
	use_run convoy
	explain convoy 8 12
	use_run queue
	explain queue
	use_run detours
	explain detours

	use_run build
	mkdir "$RUN"
	MAKEFLAGS='' "$BPFPROF" why --path -o "$OUT" --format json -- make -s -j4 -C "$RUN" \
		-f "$(realpath "$REPO/tests/workloads/why/steps.make")" \
		STEP="$(realpath "$WORKLOADS/why/step")" >"$TRUTH" 2>"$ERR"
}

assert_convoy() {
	assert_jq "$OUT" '.rows | blocked_in("take_lock") | match_ledger($truth[0])'
}

@test "a convoy of 2 threads is put down to the holder's sleep and its computing" {
	explain convoy 2 50
	assert_convoy
}

@test "so is a convoy of 8" {
	use_run convoy
	assert_convoy
}

@test "so is a convoy of 64" {
	explain convoy 64 2
	assert_convoy
}

@test "numbered threads are one row, and the waiters of one lock are one hop" {
	use_run convoy
	assert_jq "$OUT" '.rows | blocked_in("take_lock") | largest(slept_in("fetch"))
		| (.threads | equals(8)), (.hops | length | equals(1)), (.hops[0].behind | between(1; 7)),
		(.blocked_ns | as_in($truth[0]; .sleeping_ns))'
}

@test "a row counts its waits, and knows the longest" {
	use_run convoy
	assert_jq "$OUT" '.rows | blocked_in("take_lock") | largest(slept_in("fetch"))
		| (.count | within($truth[0].waits; 5)),
		(.blocked_ns as $all | .count as $count | .max_ns | between($all / $count; $all / 4))'
}

@test "the unexplained time is that of the ranked rows without a root" {
	use_run convoy
	assert_jq "$OUT" '.unexplained_ns as $told | .rows | time_in(unexplained) | equals($told)'
}

@test "clients queued at one server are put down to its sleep and its computing" {
	use_run queue
	assert_jq "$OUT" 'all_rows | blocked_in("ask") | match_ledger($truth[0]),
		(largest(computed_in("crunch")).hops | map(.comm) | equals(["server"]))'
}

@test "the clients of a slow server are ranked, and the idle pool beside them is not" {
	use_run queue
	assert_jq "$OUT" '(.rows | blocked_in("ask") | total(.blocked_ns) | within($truth[0].waited_ns; 3)),
		(.rows | blocked_in("take_job") | equals([])),
		(.duration_ns as $all | .idle | blocked_in("take_job") | total(.blocked_ns)
			| within(6 * $all; 10))'
}

@test "a timeout after which the thread waits again does not cut the chain" {
	use_run detours
	assert_jq "$OUT" '("lock_with_timeouts", "poll_with_timeouts") as $name
		| (scene($name; $truth).false_wakeups | at_least(2)), reaches_the_sleep($name; $truth)'
}

@test "nor does a signal, from a timer or from a thread" {
	use_run detours
	assert_jq "$OUT" '("read_through_alarms", "watch_through_alarms", "read_through_signals") as $name
		| (scene($name; $truth).false_wakeups | at_least(2)), reaches_the_sleep($name; $truth)'
}

@test "the waits of make -j are put down to its steps" {
	use_run build
	assert_jq "$OUT" 'all_rows | map(select(.comm == "make")) | total(.blocked_ns) as $whole
		| ($truth | length | equals(6)), (time_in(unexplained) | at_most($whole * 0.02)),
		($truth[] as $step | time_in(.hops[-1].comm == $step.step and .cause.kind == $step.kind)
			| named($step.step; within_points(5; $step | worked_ns; $whole)))'
}

@test "the path has no gap and no overlap, from the command's start to its exit" {
	use_run build
	assert_jq "$OUT" '.duration_ns as $traced | .path
		| ([.[:-1], .[1:]] | transpose | every(.[0].start_ns + .[0].duration_ns == .[1].start_ns)),
		(last.comm | equals("make")), (last.pid as $make | first.pid | equals($make)),
		(total(.duration_ns) | between($truth[-1].end_ns - $truth[0].start_ns; $traced))'
}

@test "the path leads through the steps that held the build up, and no others" {
	use_run build
	assert_jq "$OUT" '.path | . as $path
		| ([.[].pid as $pid | $truth[] | select(.pid == $pid).step]
			| reduce .[] as $step ([]; if last == $step then . else . + [$step] end)
			| equals(["configure", "download", "compile", "link"])),
		($truth[] | select(.step | IN("manual", "index") | not) as $step
			| {timer: ["blocked", "fetch"], cpu: ["running", "crunch"]}[$step.kind] as $doing
			| $path | map(select(.pid == $step.pid and .state == $doing[0]))
			| named($step.step; (total(.duration_ns) | at_least($step | worked_ns * 0.9)),
				(map(select(.function)) | group_by(.function) | max_by(total(.duration_ns))
					| every(.function == $doing[1]),
					every(.title // "" | test("step \($step.step) (sleep|compute) [0-9]+")))))'
}

@test "a program that renames itself right after its exec has its own command line" {
	use_run
	cd "$BATS_TEST_TMPDIR"
	"$BPFPROF" why --path --format json -o "$OUT" -- \
		sh -c 'sleep 0.01; exec "$0" renamed compute 30' "$WORKLOADS/why/step" >"$TRUTH" 2>"$ERR"
	assert_jq "$OUT" '[.path[] | select(.comm == "renamed").title] | unique
		| equals(["\($step) renamed compute 30"])' --arg step "$WORKLOADS/why/step"
}
