#!/usr/bin/env bats
# runs-on: host
#
# Root causes, on workloads whose own clocks and design give the answer.
# shellcheck disable=SC2016,SC2034

load ../lib/common

JQ_LIBRARY=why

setup_file() {
	use_run causes
	workload_start "$WORKLOADS/why/causes"
	trace_start why -p "$WORKLOAD_PID" --format json --self-check
	workload_run
	trace_stop
	stop_started
}

@test "rows are ranked, chains have no cycles, and the caches agree" {
	use_run causes
	assert_jq "$OUT" 'sound_causes, caches_agree(10)'
}

@test "a lock is traced to its holder, which was computing" {
	use_run causes
	assert_jq "$OUT" 'waiting_in("take_lock") | every(.wait_kind == "lock"),
		(traced(computed_in("crunch_under_lock")) | part_of(truth_of("lock"; $truth))),
		some(.sentence | test("^causes waited .* in take_lock, for lock, held by server, "
			+ "which was computing in crunch_under_lock.$"))'
}

@test "a wait is divided between its waker's sleep and its computing" {
	use_run causes
	assert_jq "$OUT" 'truth_of("page"; $truth) as $t | waiting_in("await_page")
		| (traced(slept_in("fetch")) | between($t.part_ns * 0.9; $t.fetching_ns)),
		(traced(computed_in("fetch_and_render")) | between($t.part_ns * 0.9; $t.ns - $t.part_ns * 0.9))'
}

@test "a short wait does not hide the long one before it" {
	use_run causes
	assert_jq "$OUT" 'waiting_in("await_dawdler") | traced(slept_in("fetch"))
		| part_of(truth_of("dawdle"; $truth))'
}

@test "a run of waits in one place is one cause" {
	use_run causes
	assert_jq "$OUT" 'waiting_in("await_pieces") | traced(slept_in("fetch_in_pieces"))
		| part_of(truth_of("pieces"; $truth))'
}

@test "a waker's wait that was over beforehand is not blamed" {
	use_run causes
	assert_jq "$OUT" 'waiting_in("await_rested") | every(slept_in("fetch") | not),
		(traced(computed_in("sleep_beforehand")) | part_of(truth_of("rested"; $truth)))'
}

@test "an idle pool is ranked apart, though it waits longest" {
	use_run causes
	assert_jq "$OUT" '(waiting_in("take_job") | equals([])), .duration_ns as $all
		| .idle | traced(.function == "take_job") | within(8 * $all; 3)'
}

@test "a chain crosses four processes that are not traced, and loopback TCP" {
	workload_start "$WORKLOADS/why/relay"
	trace_start why -p "$WORKLOAD_PID" --no-inherit --format json
	workload_run
	trace_stop
	assert_jq "$OUT" 'relay_traced($truth; 0.9), (.rows + .idle | every(.comm == "relay"))'
}

@test "text gives a chain once, as a sentence" {
	use_run
	"$BPFPROF" why -o "$OUT" --format text -- "$WORKLOADS/why/relay" >/dev/null 2>"$ERR"
	run grep 'which slept on a timer\|slept .* in look_it_up' "$OUT"
	assert_matches "$output" '[0-9]\. relay waited [0-9.]+ m?s \([0-9]+%\) in ask, for relay-1, '`
	`'which waited on tcp 127\.0\.0\.1:[0-9]+ for relay-2, which waited for relay-3, which waited for relay-4, '`
	`'which slept on a timer in look_it_up\.'
	refute_contains "$output" 'relay-2 waited'
	assert_matches "$(<"$OUT")" $'\nAt the root:[^\n]* sleep [0-9]+%'
}

@test "--chain stops after so many wakers" {
	workload_start "$WORKLOADS/why/relay"
	trace_start why -p "$WORKLOAD_PID" --no-inherit --chain 2 --format json
	workload_run
	trace_stop
	assert_jq "$OUT" 'waiting_in("ask") | every(.hops | length <= 2),
		(.[0] | (.hops | map(.comm) | equals(["relay-1", "relay-2"])), (.cause.kind | equals("none")))'
}

@test "offwake --chain shows who woke the waker, and keeps each wait whole" {
	workload_start "$WORKLOADS/why/relay"
	trace_start offwake -p "$WORKLOAD_PID" --no-inherit --chain 5 --format json
	workload_run
	trace_stop
	assert_jq "$OUT" '$truth[0] as $t | .rows | map(select(any(.user_stack[]; . == "ask")))
		| (total(.blocked_ns + .runq_ns) | within($t.asked_ns; 3)),
		([.[0] | .waker, .chain[]] | (map(.name)
			| equals(["relay-1", "relay-2", "relay-3", "relay-4", "timer"])),
			(.[:4] | every(.user_stack | any(startswith("serve")))))'
}

@test "intervals divide a chain's time, and lose none" {
	workload_start "$WORKLOADS/why/relay"
	trace_start why -p "$WORKLOAD_PID" --no-inherit --interval 0.13 --format json
	workload_run
	trace_stop
	assert_jq "$OUT" '$truth[0] as $t | map(.rows[], .idle[]) | traced(.function == "ask")
		| between(($t.asked_ns - $t.queued_ns) * 0.95; $t.asked_ns * 1.01)' --slurp
}

@test "a bad --chain is refused" {
	assert_refused 2 --chain "$BPFPROF" why --chain 0 -- true
	assert_refused 2 --chain "$BPFPROF" offwake --chain 7 -- true
}
