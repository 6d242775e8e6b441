#!/usr/bin/env bats
# runs-on: host
#
# Stalls whose time, length and cause the workload knows.
# shellcheck disable=SC2016,SC2034

load ../lib/common

JQ_LIBRARY=stalls

watch() { # WORKLOAD 'ARGUMENTS' [OPTION...]
	# shellcheck disable=SC2086 # several words
	workload_start "$WORKLOADS/stalls/$1" $2
	trace_start stalls -p "$WORKLOAD_PID" --format json "${@:3}"
	workload_run
	trace_stop
}

@test "50 stalls among 100,000 quick requests are all found, each with its first cause" {
	watch planted epoll
	assert_jq "$OUT" 'planted_are_found($truth; 50)' --slurp
	assert_jq "$OUT" 'ended("server") as $told | summary
		| (.stalls | equals($rows)), (.worst[0].duration_ns | at_least($told | map(.duration_ns) | max)),
		(.rows | map(select(.comm == "server")) | (total(.count) | equals($told | length)),
			(map(.max_ns) | max | equals($told | map(.duration_ns) | max)),
			every(.p50_ns >= 1e8 and .p50_ns <= .p99_ns and .p99_ns <= .max_ns))' \
		--slurp --argjson rows "$(jq -s 'map(select(.ongoing == false)) | length' "$OUT")"
}

@test "so are those of a thread that takes its work from a queue" {
	watch planted 'queue 5000 10'
	assert_jq "$OUT" 'planted_are_found($truth; 10),
		(ended("server") | map(.away_from.place // empty) | unique | equals(["its queue"]))' --slurp
}

@test "and of one that reads it from a pipe" {
	watch planted 'read 5000 10'
	assert_jq "$OUT" 'planted_are_found($truth; 10)' --slurp
}

@test "a loop that polls without ever sleeping has its stalls, and is not one itself" {
	watch planted 'flood 100000 10'
	assert_jq "$OUT" 'planted_are_found($truth; 10)' --slurp
}

hooks_calls() { grep -qs '^tp_name:.sys_enter' "/proc/$TRACER_PID"/fdinfo/*; }
spares_calls() { ! hooks_calls; }

@test "system calls are hooked only while a thread is busy, and a burst after a calm is no stall" {
	workload_start "$WORKLOADS/stalls/planted" flood 200000 0
	trace_start stalls -p "$WORKLOAD_PID" --format json
	hooks_calls
	wait_until spares_calls
	workload_go
	wait_until hooks_calls
	workload_wait
	wait_until spares_calls
	trace_stop
	assert_jq "$OUT" 'ended("server") | map(select(. as $stall | $truth
		| any(. as $request | $stall | lies_within($request)) | not)) | equals([])' --slurp
}

@test "threads that are idle, that tick or that always compute have none, unless --idle asks" {
	watch crowds calm --idle
	assert_jq "$OUT" '(stalls | map(select((.idle | not) and is_false($truth))) | equals([])),
		(stalls | map(select(.idle).comm) | some(. == "ticker"), some(. == "worker")),
		(summary.idle_waits | at_least(10))' --slurp
}

@test "a pool whose queue is never empty is not one long stall" {
	watch crowds saturated
	assert_jq "$OUT" '(stalls | map(select(is_false($truth))) | equals([])),
		(summary.duration_ns | at_least(1.5e9))' --slurp
}

@test "threads behind one root are one incident in text, and each a line in JSON" {
	watch crowds convoy
	assert_jq "$OUT" 'ended("reader") | (length | equals(41)), every(.object.name == "table_lock"),
		(map(select(root_function == "rebuild_table")) | length | at_least(35))' --slurp
	run -0 "$BPFPROF" report -i "$OUT"
	assert_matches "$output" \
		'[0-9]+ threads, for [0-9]+ ms, behind rebuilder, which slept on a timer in rebuild_table'
}

is_ongoing() { grep -q '"ongoing": true' "$OUT"; }

@test "a stall that goes on is told with its holder, and again when it ends" {
	watch crowds 'convoy 2500'
	assert_jq "$OUT" 'stalls | map(select(.comm == "reader")) | group_by(.id)
		| (length | equals(41)), every(map(.ongoing) == [true, false]),
		every(.[0] | .duration_ns >= 1e9 and adds_up and .object.holder.comm == "rebuilder"
			and .causes[0].hops[0].function == "rebuild_table"),
		every(.[0].start_ns == .[1].start_ns and .[1].duration_ns > .[0].duration_ns)' --slurp
}

@test "a deadlock from before the trace is told with its whole length and its cycle" {
	workload_start "$WORKLOADS/hangs/hung" "$BATS_TEST_TMPDIR" crossed
	trace_start stalls -p "$WORKLOAD_PID" --format json --strict
	wait_until is_ongoing
	trace_stop INT 4
	assert_jq "$OUT" 'summary.start_ns as $start | stalls | map(select(.comm == "ab"))
		| every(.ongoing and adds_up and .start_ns < $start - 3e8
			and (.deadlock | map(.comm) | sort) == ["ab", "ba"])' --slurp
}

@test "of a storm the longest are told, and all are counted" {
	watch crowds 'storm 50' -m 5ms
	assert_jq "$OUT" '(stalls | map(select(.ongoing | not)) | length) as $told | ended("stormer") as $own | summary
		| (.rows | map(select(.function == "time_out")) | total(.count) | between(4500; $truth[0].stalls)),
		(.losses.stalls_not_told | at_least(1), equals($all - $told)),
		($own | map(select(.function == "time_out").duration_ns) | max | at_least(2.9e8))' \
		--slurp --argjson all "$(jq -s 'last.stalls' "$OUT")"
}

@test "--strict fails on a stall, and not on a program that only sleeps" {
	use_run
	run -4 "$BPFPROF" stalls --strict -- "$WORKLOADS/stalls/crowds" convoy
	"$BPFPROF" stalls -m 400ms --format json -o "$OUT" -- sleep 0.5 2>"$ERR"
	assert_jq "$OUT" '(summary | (.stalls | equals(0)), (.idle_waits | equals(1)))' --slurp
}

@test "a program is not away from the homes of the script that started it" {
	use_run
	cd "$BATS_TEST_TMPDIR"
	"$BPFPROF" stalls --format json -m 200ms -o "$OUT" -- \
		bash -c 'for _ in 1 2 3 4; do : "$(sleep 0.01)"; done; exec "$0" worker compute 400' \
		"$WORKLOADS/why/step" >"$TRUTH" 2>"$ERR"
	assert_jq "$OUT" '($truth[0].step | equals("worker")),
		(ended("worker") | map(select(.away_from)) | length | equals(0))' --slurp
}

@test "a threshold in the wrong unit is refused" {
	run -2 "$BPFPROF" stalls -m 100 -- true
	assert_contains "$output" '-m 20ms'
}
