#!/usr/bin/env bats
# runs-on: arm64-6.1
# also-on: arm64-6.12
# shellcheck disable=SC2016 # jq's variables
#
# stat on the emulated PMU, under Debian's default of perf_event_paranoid=3.

load ../lib/common
load ../lib/pmu

setup() { use_run; }

# Prints COUNT times EVENT, with commas between.
times() { # COUNT EVENT
	local list
	printf -v list "$2,%.0s" $(seq "$1")
	echo "${list%,}"
}

# perf and BPF divide a switch at different points, so the process has few, and is long between them.
@test "a process's cycles agree with perf stat within 1%, also when read in BPF" {
	workload_start chrt --fifo 1 "$WORKLOADS/sampler" spin
	perf_watch -e cycles -p "$WORKLOAD_PID"
	trace_start stat --format json -e cycles -p "$WORKLOAD_PID" -o "$RUN.plain"
	local plain=$TRACER_PID
	trace_start stat --format json -e cycles -p "$WORKLOAD_PID" --per-thread
	workload_run
	kill -INT "$plain"
	trace_stop
	perf_stop
	wait "$plain"
	assert_jq "$OUT" '., $plain[0] | count_of("cycles") | within($perf; 1)' \
		--slurpfile plain "$RUN.plain" --argjson perf "$(perf_count "$RUN.perf" cycles)"
}

@test "multiplexed counts are scaled to that of a pinned event, with BPF or without" {
	local way
	for way in -a --per-cgroup; do
		"$BPFPROF" stat $way -e "cycles:D,$(times 12 cycles)" --format json -D 0.5
	done >"$OUT" 2>"$ERR"
	assert_jq "$OUT" '.rows | .[0] as $pinned | ($pinned.status | equals("counted")),
		(.[1:] | every(.status == "scaled"), (total(.running_share) | near(6; 25)),
			(total(.scaled) / 12 | within($pinned.count; 25)))'
}

@test "events in error and a starved group have no count" {
	run -4 --separate-stderr "$BPFPROF" stat -a -D 0.1 --strict \
		-e "$(times 8 cycles:D),{cycles:u,cycles:k}"
	assert_equal "$(grep -c '^cycles:D  *<in error>' <<<"$output")" 1
	assert_equal "$(grep -c '^cycles:[uk]  *<not counted>' <<<"$output")" 2
	assert_contains "$output" 'cycles:u never got a counter'
}

@test "a command's pinned event in error has no count either, with BPF or without" {
	local way=
	[[ $TEST_PLACE == *-6.1 ]] || way=--per-thread
	run -0 "$BPFPROF" stat ${way:+"$way"} -e "$(times 8 cycles:D)" -- true
	assert_equal "$(grep -c 'cycles:D  *[1-9][0-9]* ' <<<"$output")" 7
	assert_equal "$(grep -c 'cycles:D  *<in error>' <<<"$output")" 1
}

@test "libpfm4's names and tracepoints count" {
	[[ $TEST_PLACE == *-6.1 ]] || skip "the same on every kernel"
	"$BPFPROF" stat --format json -o "$OUT" \
		-e perf::PERF_COUNT_SW_PAGE_FAULTS,faults,sched:sched_process_fork -- \
		"$WORKLOADS/toucher" 100 100 100 >/dev/null 2>"$ERR"
	assert_jq "$OUT" '.rows | map(.count) | (.[0] | at_least(300)), (.[0] - .[1] | equals(0)),
		(.[2] | equals(3))'
}

@test "with CAP_BPF and CAP_PERFMON, it names the setting and CAP_SYS_ADMIN" {
	[[ $TEST_PLACE == *-6.1 ]] || skip "the same on every kernel"
	assert_refused 3 'perf_event_paranoid=3 blocks perf_event_open' \
		"${WITH_TWO_CAPABILITIES[@]}" "$BPFPROF" stat -- true
	assert_contains "$(<"$BATS_TEST_TMPDIR/refusal")" 'grant CAP_SYS_ADMIN'
}
