#!/usr/bin/env bats
# runs-on: host
#
# All of a thread's time, against its own clock and the scheduler's account.
# shellcheck disable=SC2016,SC2034

load ../lib/common

JQ_LIBRARY=why

trace_lives() { # [OPTION...]
	workload_start "$WORKLOADS/why/lives" "$BATS_FILE_TMPDIR"
	trace_start wall -p "$WORKLOAD_PID" --format json "$@"
	workload_run
	trace_stop
}

setup_file() {
	use_run lives
	trace_lives -F 2000 --self-check
	stop_started
}

@test "each thread adds up to its life, and each state to the scheduler's account" {
	use_run lives
	assert_jq "$OUT" 'lives_add_up($truth; 1; 2e7), caches_agree(10)'
}

@test "a thread that lives throughout adds up to the trace" {
	use_run lives
	assert_jq "$OUT" '.duration_ns as $all | .rows | (map(.tid) - [$truth[].tid] | unique) as [$main]
		| map(select(.tid == $main)) | total(.ns) | within($all; 0.1)'
}

@test "running time is divided as the work was, and has whole stacks" {
	use_run lives
	assert_jq "$OUT" '.rows | map(select(.state == "running"))
		| (map(select(.user_stack | index("hot_one"))) | total(.ns)) as $one
		| (map(select(.user_stack | index("hot_three"))) | total(.ns) | between(2.2 * $one; 4 * $one)),
		(total(.ns) as $all | map(select(.complete)) | total(.ns) | within($all; 1))'
}

@test "intervals add up too, even if bpfprof is held up at their ends" {
	TRACE_PREFIX=(env LD_PRELOAD="$WORKLOADS/loader/failing.so" FAILING=slow-cpu)
	trace_lives --interval 0.1
	assert_jq "$OUT" '(.[] | .duration_ns as $all | .rows | group_by(.tid)
			| every(total(.ns) <= $all * 1.01 + 1e6)),
		({rows: map(.rows[])} | lives_add_up($truth; 1; 2e7))' --slurp
}

@test "the slices of a timeline add up too" {
	trace_lives --format perfetto
	python3 "$TESTS_LIB/perfetto.py" "$OUT" >"$RUN.json"
	assert_jq "$RUN.json" '{rows: .slices | map({tid, state: .name, ns: (.end_ns - .start_ns)})}
		| lives_add_up($truth; 1; 2e7)'
}

@test "a thread that never leaves the CPU is counted" {
	background sh -c 'while :; do :; done'
	use_run
	"$BPFPROF" wall -p $! --format json -o "$OUT" 0.5 2>"$ERR"
	assert_jq "$OUT" '.duration_ns as $all | .rows | (total(.ns) | within($all; 0.5)),
		every(.state != "blocked"), some(.state == "running" and .user_stack[-1] != "[not sampled]")'
}

@test "a bad frequency is refused" {
	assert_refused 2 -F "$BPFPROF" wall -F 0 -- true
	assert_refused 2 -F "$BPFPROF" wall -F 10001 -- true
}

@test "a real-time thread that comes to be traced does not bring its earlier time along" {
	chrt -f 1 true || skip "no real-time priority here"
	use_run
	cp /bin/true "$BATS_TEST_TMPDIR/rt-latecomer"
	trace_start wall --comm rt-latecomer --format json
	chrt -f 1 bash -c 'until read -r ran _ </proc/$$/schedstat && ((ran > 300000000)); do :; done
		sleep 0.01; exec "$0"' "$BATS_TEST_TMPDIR/rt-latecomer"
	trace_stop
	assert_jq "$OUT" '.rows | map(select(.state == "running")) | total(.ns) | at_most(15e7)'
}
