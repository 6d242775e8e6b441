#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016 # jq's variables

load ../lib/common
load ../lib/pmu

RECORDING=$REPO/tests/workloads/pmu/recording.py

setup_file() {
	export DATA=$BATS_FILE_TMPDIR/perf.data
	"$RECORDING" >"$DATA"
}

setup() {
	use_run
	SCRIPT=$BATS_TEST_TMPDIR/script.py
}

@test "without any capability, a file gives its known episodes, time, share, limit and period" {
	setpriv --bounding-set -all "$BPFPROF" throttle -i "$DATA" --format json >"$OUT" 2>"$ERR"
	assert_jq "$OUT" '(length | equals(401)), (.[:-1] | map(.time) | equals(sort)),
		(.[0] | del(.name, .owner) | equals({event: "throttle", time: 1000400000, id: 40,
			stream_id: 40, cpu: 0, pid: 1234, tid: 1234})),
		(.[-1] | ([.event, .throttles, .throttled_ns] | equals(["summary", 200, 72e7])),
			(.max_sample_rate.after | within(1000; 1)),
			(.rows | (map([.id, .cpu, .name, .episodes])
					| equals([[40, 0, "cpu-clock", 100], [41, 1, "cpu-clock", 100]])),
				every(.lost_share | near(0.9; 0.5)),
				every(.suggested_period | within(2e6; 5))))' --slurp
}

@test "a task's sleep while throttled is not time lost" {
	"$RECORDING" napping | "$BPFPROF" throttle -i - -S --format json >"$OUT" 2>"$ERR"
	assert_jq "$OUT" '.throttled_ns | equals(72e7)'
}

@test "the text warns of bias and suggests a period, and --strict exits 4" {
	run -4 "$BPFPROF" throttle -i "$DATA" --strict
	assert_matches "$output" $'\n +1.000400 +throttle +40 +40 +0 +1234 +1234 +cpu-clock'
	assert_matches "$output" 'throttled 200 times and lost 90.0% .* biased .*perf record -c 2000000'
}

@test "a recording by perf in which nothing is throttled gives no warning" {
	perf record -q -N --no-bpf-event -e cpu-clock -F 99 -o "$RUN.data" true
	run -0 "$BPFPROF" throttle -i "$RUN.data" --strict
	assert_equal "$output" 'No event was throttled.'
}

@test "a cut file gives what came before, the offset, and exit 1" {
	local status=0
	head -c 1100 "$DATA" >"$RUN.cut"
	"$BPFPROF" throttle -i "$RUN.cut" --format json -o "$OUT" 2>"$ERR" || status=$?
	assert_equal "$status" 1
	assert_contains "$(<"$ERR")" 'offset 1064'
	assert_jq "$OUT" '.[-1].throttles | equals(3)' --slurp
	assert_refused 1 perf.data "$BPFPROF" throttle -i /dev/zero
	assert_refused 2 'traces nothing' "$BPFPROF" throttle -i "$DATA" -p 1
}

@test "a script gets the calls that perf script makes" {
	cat >"$SCRIPT" <<-'END'
		from perf_trace_context import *
		def trace_begin(): print("begin")
		def throttle(time, id, stream_id, cpu, pid, tid): print("T", time, id, stream_id, cpu, pid, tid)
		def unthrottle(*fields): print("U", *fields)
		def trace_end(): print("end")
	END
	"$BPFPROF" throttle -i "$DATA" --script "$SCRIPT" >"$OUT" 2>"$ERR"
	assert_equal "$(wc -l <"$OUT")" 402
	assert_contains "$(<"$ERR")" biased
	echo 'def process_event(sample): pass' >>"$SCRIPT"
	perf script -i - -s "$SCRIPT" <"$DATA" | cmp - "$OUT"
}

@test "each handler is optional, and a report can be had beside the script" {
	echo 'def unthrottle(*fields): print(fields[3])' >"$SCRIPT"
	run -0 --separate-stderr "$BPFPROF" throttle -i "$DATA" --script "$SCRIPT" -o "$RUN.json"
	assert_equal "${#lines[@]}" 200
	assert_jq "$RUN.json" '.throttles | equals(200)'
}

@test "an exception in any part of a script is shown, and fails the run" {
	local code
	for code in 'def throttle(*_): 1 / 0' 'def trace_begin(): 1 / 0' 'def trace_end(): 1 / 0' \
		'1 / 0' 'def broken(:'; do
		echo "$code" >"$SCRIPT"
		run -1 "$BPFPROF" throttle -i "$DATA" --script "$SCRIPT"
		assert_matches "$output" 'script.py", line 1.*(ZeroDivision|Syntax)Error.*failed with status'
	done
}

@test "Python is run and not linked, so a missing one is named" {
	refute_contains "$(ldd "$BPFPROF")" python
	: >"$SCRIPT"
	assert_refused 3 'cannot run python3' env PATH=/none "$BPFPROF" throttle -i "$DATA" \
		--script "$SCRIPT"
	assert_refused 1 'No such file' "$BPFPROF" throttle -i "$DATA" --script "$SCRIPT.none"
}
