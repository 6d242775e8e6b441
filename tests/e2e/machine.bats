#!/usr/bin/env bats
# runs-on: amd64-6.12
# also-on: arm64-6.1
# shellcheck disable=SC2016,SC2034 # jq's variables; settings of the helpers
#
# Tracing everything, on a machine with 1,000 processes that sleep and one that works.

load ../lib/common
load ../lib/container

SLEEPERS=1000

# Leaves the report in run NAME, and in $RUN.atime when the sleepers' program was last read.
trace_machine() { # NAME OPTION...
	local began
	use_run "$1"
	workload_start "$TENANT"
	touch -a -d @0 "$PUBLIC/dormant"
	began=${EPOCHREALTIME/./}
	trace_start offwake --format json "${@:2}"
	echo "# $1: Tracing after $(((${EPOCHREALTIME/./} - began) / 1000)) ms" >&3
	workload_run
	trace_stop
	stat -c %X "$PUBLIC/dormant" >"$RUN.atime"
	workload_end
}

setup_file() {
	local sleepers_gate sleepers_pid
	publish
	use_run sleepers
	workload_start "$PUBLIC/dormant" "$SLEEPERS"
	sleepers_gate=$GATE sleepers_pid=$WORKLOAD_PID

	trace_machine default
	trace_machine idle --idle

	use_run sleepers
	GATE=$sleepers_gate WORKLOAD_PID=$sleepers_pid workload_run
}

# What holds with and without --idle.
SOUND='tenant_seen($truth[0]),
	named("idle tasks"; .rows | every(.tid != 0 and (.comm | startswith("swapper") | not))),
	named("longest thread"; .duration_ns as $length | .rows | group_by(.tid)
		| map(total(.blocked_ns + .runq_ns)) | max | at_most($length))'

@test "by default, threads that slept throughout and idle kernel threads are left out" {
	use_run default
	assert_jq "$OUT" "$SOUND"',
		named("sleepers"; .rows | every(.comm != "dormant")),
		named("idle kernel threads"; .rows | map(select(.waker.kind != "preempted"))
			| every(.kernel_stack | map(select(test("^(__)?schedule") | not))[0]
				| IN("worker_thread", "smpboot_thread_fn", "rescuer_thread", "kthreadd")
				| not))'
}

@test "stderr says how much that hid, and names --idle" {
	use_run default
	assert_matches "$(grep -e --idle "$ERR")" '[0-9]'
}

@test "the files of processes that are left out are never read" {
	use_run default
	assert_equal "$(<"$RUN.atime")" 0
	# The same observation must notice a read where there has to be one.
	use_run idle
	(($(<"$RUN.atime") > 0))
}

@test "--idle shows every sleeper for the whole trace, and kernel threads, but no idle task" {
	use_run idle
	assert_jq "$OUT" "$SOUND"', (.duration_ns as $length | .rows
		| named("kernel threads"; some(.comm == "kthreadd")),
		  (through("dormant_rest")
		   | named("sleepers"; map(.pid) | unique | length | equals($sleepers)),
		     every(.complete and .waker.kind == "none", (.blocked_ns | within($length; 3)))))' \
		--argjson sleepers "$SLEEPERS"
}

@test "tracing everything from a pid namespace prints no id from outside it" {
	use_run
	background "$TENANT" forever
	namespace_start
	workload_start "${IN_NAMESPACE[@]}" "$TENANT"
	TRACE_PREFIX=("${IN_NAMESPACE[@]}")
	trace_start offwake --format json
	workload_run
	kill -INT "$(pgrep -P "$TRACER_PID")"
	trace_wait
	assert_jq "$OUT" 'tenant_seen($truth[0]),
		([.rows[] | ., .waker | .pid, .tid] | max | at_most($last)),
		(.rows | map(select(.comm == "tenant" and .pid != 0)) | every(.pid == $truth[0].pid))' \
		--argjson last "$("${IN_NAMESPACE[@]}" sh -c 'echo $$')"
}
