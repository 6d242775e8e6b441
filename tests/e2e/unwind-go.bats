#!/usr/bin/env bats
# runs-on: host arm64-6.1
#
# Go's stacks where frame pointers alone would skip frames.
# shellcheck disable=SC2016,SC2034

load ../lib/common

JQ_LIBRARY=offwake

setup() { use_run; }

# The first stacks of a signal handler can be cut short, as a copy holds only the handler's stack.
check_stacks_of() { # PROGRAM
	workload_start "$1"
	trace_start wall --format json -p "$WORKLOAD_PID"
	workload_run
	wait_until grep -q pipe_read "/proc/$WORKLOAD_PID/wchan"
	trace_stop
	assert_jq "$OUT" '.rows
		| (map(through("main.gate") | through("main.backInGo")) | some(.user_stack
			| fits("<any>;crosscall2;backInGo;c_inner;c_outer;<any>;main.viaC;main.main;<root>"))),
		(map(select(.complete)) | ("main.inner;main.outer", "main.outer") as $chain
			| map(through($chain | split(";")[0]).user_stack)
			| every(fits("<any>;\($chain);main.spin;main.main;runtime.main;<root>")))'
}

@test "whole stacks through a callback from C, and at every instruction of a function" {
	host_only
	check_stacks_of "$WORKLOADS/unwind/callback"
}

trace_faults() {
	workload_start "$WORKLOADS/unwind/faults"
	trace_start offwake --format json -p "$WORKLOAD_PID"
	workload_run
	trace_stop
}

@test "a call that Go's signal handler makes up hides no caller" {
	trace_faults
	assert_jq "$OUT" '.rows | map(select(.state == "S") | through("main.nap").user_stack)
		| ("atEntry", "inPrologue") as $place | map(select(index("main." + $place)))
		| every(fits("<any>;runtime.sigpanic;main.\($place);main.caller;main.main;<root>"))'
}

@test "nor does the handler itself" {
	[[ $(uname -m) == x86_64 ]] || skip "only on x86 has Go a signal trampoline of its own"
	trace_faults
	assert_jq "$OUT" '.rows | map(.waker.user_stack | select(index("runtime.sigsend")))
		| some(fits("<any>;runtime.sigtramp;[signal];...;syscall.Tgkill;main.raise;main.main;<root>"))'
}

@test "the same with a current Go" {
	host_only
	[[ ${NEW_GO-} ]] || skip "set NEW_GO to the go command of Go 1.21 or later"
	(cd "$REPO/tests/workloads/unwind/callback" &&
		CGO_ENABLED=1 CC=gcc "$NEW_GO" build -buildvcs=false -o "$BATS_TEST_TMPDIR/callback")
	check_stacks_of "$BATS_TEST_TMPDIR/callback"
}
