#!/usr/bin/env bats
# runs-on: amd64-6.1
# also-on: amd64-6.12 arm64-6.1 arm64-6.12
#
# What depends on the kernel in why and wall, or needs a machine of its own.
# shellcheck disable=SC2016,SC2034

load ../lib/common
load ../lib/container
load ../lib/brackets

JQ_LIBRARY=why
export WORKLOAD_DOZE_MS=300

setup_file() { publish; }

@test "why follows a chain, and tells a cgroup's CPU limit from a busy CPU" {
	local group=/sys/fs/cgroup/why-test spinner
	echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
	mkdir -p "$group/below"
	echo '10000 100000' >"$group/cpu.max"
	background sh -c 'while :; do :; done'
	spinner=$!
	echo "$spinner" >"$group/below/cgroup.procs"
	workload_start "$WORKLOADS/why/relay"
	trace_start why -p "$WORKLOAD_PID,$spinner" --no-inherit --format json
	workload_run
	trace_stop
	stop_started
	rmdir "$group/below" "$group"
	echo -cpu >/sys/fs/cgroup/cgroup.subtree_control
	assert_jq "$OUT" 'relay_traced($truth; 0.25), (.duration_ns as $all | .rows
		| (traced(.comm == "sh" and .cause.name == "cgroup CPU limit") | between($all * 0.7; $all)),
		every(.comm == "sh" or .cause.name != "cgroup CPU limit"))'
}

@test "wall adds up, with stacks for running time" {
	WORKLOAD_DOZE_MS=150 workload_start "$WORKLOADS/why/lives" /tmp
	record_states early comm lives
	trace_start wall -p "$WORKLOAD_PID" --format json -F 199
	record_states late comm lives
	workload_run
	trace_stop
	add_brackets
	assert_jq "$OUT" 'lives_lie_in_brackets($truth),
		(.rows | some(.state == "running" and .complete and any(.user_stack[]; . == "hot_three")))'
}

# The tick's own frames must be cut. It may well interrupt a softirq, or a tracepoint's program.
@test "where perf_event_open is refused, wall takes its samples at the tick" {
	[[ $TEST_PLACE == amd64-* ]] || skip "the same on every kernel"
	assert_equal "$(</proc/sys/kernel/perf_event_paranoid)" 3
	background sh -c 'while :; do :; done'
	TRACE_PREFIX=("${WITH_BOTH[@]}")
	trace_start wall -p $! --format json 0.5
	trace_wait
	assert_jq "$OUT" '. as $report | (.losses.cpu_not_sampled_ns | equals(null)), (.rows
		| (total(.ns) | within($report.duration_ns; 3)),
		(map(select(.state == "running")) | some(.complete),
			every(all(.kernel_stack[]; . != "hrtimer_interrupt"))))'
}
