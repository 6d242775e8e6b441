#!/usr/bin/env bats
# runs-on: host
#
# Neither collecting nor ending waits for whoever reads the output or the messages.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/readers

setup() { stall_pipe; }

@test "behind a stalled reader, -D detaches and ends COMMAND, and a second signal ends bpfprof" {
	trace_into_pipe offwake -D 0.2 -- sh -c 'echo "pid $$" >&2; exec sleep 600'
	wait_for_line "$ERR" pid "$TRACER_PID"
	wait_until is_detached
	wait_until gone "$(sed -n 's/^pid //p' "$ERR")"
	signal_tracer INT
	wait_for_line "$ERR" 'Waiting to write standard output' "$TRACER_PID"
	trace_stop TERM 1
	assert_matches "$(<"$ERR")" 'gave up on standard output, .* the last [1-9][0-9]+ bytes are lost'
}

@test "the first signal detaches, and a reader of -o that comes back gets the whole report" {
	trace_start offwake -p $$ --format json -o "$PIPE" {HOLDER}>&-
	is_attached
	signal_tracer INT
	wait_for_line "$ERR" "Waiting to write $PIPE" "$TRACER_PID"
	is_detached
	resume_pipe cat
	trace_wait
	wait "$READER"
	assert_jq "$OUT" '.rows | some(.pid == $pid)' --argjson pid $$
}

@test "a stalled reader of --save stops neither the report nor a second signal" {
	trace_start pmu-sched-audit -p $$ --format json --save "$PIPE" {HOLDER}>&-
	signal_tracer INT
	wait_for_line "$ERR" "Waiting to write $PIPE" "$TRACER_PID"
	assert_jq "$OUT" '.command | equals("pmu-sched-audit")'
	trace_stop TERM 1
}

@test "more signals do not cost a report that is being read" {
	trace_start offwake -p $$ --format json
	kill -STOP "$TRACER_PID"
	kill -INT "$TRACER_PID" && kill -TERM "$TRACER_PID" && kill -HUP "$TRACER_PID"
	trace_stop CONT
	assert_jq "$OUT" '.rows | some(.pid == $pid)' --argjson pid $$
}

@test "reports that are put off are counted, and merged without a gap" {
	local events
	printf -v events 'task-clock,%.0s' {1..40}
	trace_into_pipe stat -p $$ -e "${events%,}" --interval 2ms --format json
	wait_for_line "$ERR" 'Writing standard output is falling behind' "$TRACER_PID"
	resume_pipe cat
	trace_stop
	wait "$READER"
	assert_contains "$(<"$ERR")" 'reports_put_off='
	assert_jq "$OUT" 'some(.losses.reports_put_off > 0),
		([.[:-1], .[1:]] | transpose | every(.[0].start_ns + .[0].duration_ns == .[1].start_ns))' --slurp
}

@test "a timeline that is not read drops events, and says so" {
	trace_into_pipe offwake --format perfetto -- sh -c 'yes | cat >/dev/null & trap "kill $!" TERM; wait'
	wait_for_line "$ERR" 'Writing standard output is falling behind' "$TRACER_PID"
	signal_tracer INT
	# With a reader, the events that are still to be handled would be written too.
	wait_for_line "$ERR" 'Waiting to write standard output' "$TRACER_PID"
	resume_pipe wc -c
	trace_wait
	wait "$READER"
	assert_matches "$(<"$ERR")" 'events_dropped=[1-9]'
	assert_within "$(<"$OUT")" $((8 << 20)) 10
}

@test "a stalled stderr costs neither the trace nor the file" {
	local report=$BATS_TEST_TMPDIR/only/report.json
	mkdir "${report%/*}"
	background "$BPFPROF" offwake -o "$report" -- sleep 0.1 2>"$PIPE" {HOLDER}>&-
	TRACER_PID=$!
	wait_until test -e "$report"
	assert_jq "$report" '.rows | map(.blocked_ns) | add >= 99e6'
	signal_tracer INT
	trace_stop
	assert_equal "$(ls -A "${report%/*}")" report.json
}

@test "in one pipe, messages and output keep their order" {
	background "$BPFPROF" offwake --stack-storage-size 1 --format json -- \
		sh -c 'sleep 0.01; touch "$0"' "$RUN.ran" &>"$PIPE" {HOLDER}>&-
	TRACER_PID=$!
	wait_until test -e "$RUN.ran"
	wait_until is_detached
	resume_pipe grep .
	trace_wait
	wait "$READER"
	assert_equal "$(cut -c 1-7 "$OUT" | uniq | xargs -d '\n')" 'Tracing {"schem bpfprof'
}
