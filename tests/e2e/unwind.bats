#!/usr/bin/env bats
# runs-on: host arm64-6.12
# also-on: amd64-6.1 amd64-6.12 arm64-6.1
#
# Stacks through code that has no unwind rules. All tests but the last share one trace.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/offwake

setup_file() {
	local program
	use_run all
	for program in bare musl musl-static odd; do cast "$WORKLOADS/unwind/$program"; done
	trace_start offwake --format json --self-check -p "$(cast_pids)"
	run_cast 4
	trace_stop
	judge
	stop_started
}

setup() { use_run all; }

@test "every row is sound, and the caches agree with walks that use none" {
	assert_verdicts report/sound
	assert_jq "$OUT" '.self_check | (.disagreed | equals(0)), (.checked | at_least(100))'
}

@test "whole stacks in musl, dynamic and static" {
	assert_verdicts musl{,-static}/'!(vfork)'
	# On arm64 musl's vfork is a fork, for which the parent does not wait.
	[[ $(uname -m) != x86_64 ]] || assert_verdicts musl{,-static}/vfork
}

@test "whole stacks in a program that has neither rules nor frame pointers" {
	assert_verdicts 'bare/!(realigned)'
	# On x86-64 gcc realigns such a frame before it sets the frame pointer, which hides its size.
	assert_jq "$OUT" '.rows | map(through("realigned") | select(.state == "S").user_stack)
		| every(fits("...;doze;realigned;realigning;play;<root>")
			or fits("...;doze;realigned;realigning;[truncated]"))'
}

@test "a rule that leads to no return address ends the stack, and adds no false caller" {
	assert_verdicts odd/misled
}

@test "JIT code is whole with frame pointers; without them the stack says so, and is not complete" {
	assert_verdicts odd/{keeping,omitting}
	assert_jq "$OUT" '(.losses.stack_frames_skipped | at_least(3)),
		(.rows | map(through("doze"))
		| (map(through("omitting")) | every(.complete | not)),
		(map(through("keeping")) | every(.complete)))'
}

@test "whole stacks through trampolines like those of python -X perf" {
	assert_verdicts odd/thunk
}

@test "whole stacks from a call through NULL, and in fibers" {
	assert_verdicts odd/{null,fiber,bare_fiber}
	assert_jq "$OUT" '.rows | map(through("fiber")) | every(.complete)'
}

@test "whole stacks through functions that have uretprobes" {
	[[ -e /sys/bus/event_source/devices/uprobe ]] || skip "this kernel has no uprobes"
	assert_verdicts odd/probed
}

@test "the loader finds the same stacks in copies" {
	host_only
	use_run
	cast "$WORKLOADS/unwind/odd"
	profile_cast --unwind copy
	assert_verdicts 'odd/*'
}
