#!/usr/bin/env bats
# runs-on: host
#
# A run with --interval forgets the stacks and the files of past reports.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/offwake

has_reports() { (($(wc -l <"$OUT") >= $1)); }
open_programs() { find "/proc/$(pgrep -P "$TRACER_PID")/fd" -lname '*/job-*' -printf '%l\n'; }

# Runs a new program with so many stacks, deletes it, and waits until it has been reported.
run_job() { # NUMBER STACKS
	cp "$PROGRAMS/paths" "job-$1"
	truncate -s 2M "job-$1" # a smaller file would be copied and closed at once
	echo "$1 $2" >&"$GATE"
	wait_for_line "$RUN.log" "ran $1" "$WORKLOAD_PID"
	rm "job-$1"
	wait_until has_reports $(($(wc -l <"$OUT") + 2))
}

@test "intervals that each fill most of the store lose nothing, and deleted programs are closed" {
	local number
	use_run
	cd "$BATS_TEST_TMPDIR"
	workload_start bash -c 'unset WORKLOAD_GATE; echo ready >&2
		while read -r number stacks; do "./job-$number" "$stacks"; echo "ran $number" >&2; done'
	trace_start offwake --format json --interval 0.5 --stack-storage-size 2048 -p "$WORKLOAD_PID"
	# The first is too small to be forgotten before the second comes.
	run_job 1 600
	assert_contains "$(open_programs)" job-1
	for number in 2 3 4 5; do run_job "$number" 1600; done
	refute_contains "$(open_programs)" job-1
	trace_stop
	assert_jq "$OUT" '(total(.losses.stack_store_full // 0) | equals(0)),
		([.[].rows[].user_stack] | every(. != ["[lost]"])),
		([.[].rows[] | select(.comm == "job-5" and .complete).user_stack] | unique | length
			| at_least(800))' --slurp
}
