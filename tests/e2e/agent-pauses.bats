#!/usr/bin/env bats
# runs-on: host
# also-on: amd64-6.1 arm64-6.12
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers
#
# Where bare hooks cost more than the ceiling, the agent detaches them for most of the time.

load ../lib/common
load ../lib/pmu
load ../lib/agent

setup() { make_cgroups . load timed; }

teardown() {
	stop_started
	remove_cgroups
}

# No ceiling is lower, so the agent soon watches as little as it can.
overload() { # OPTION...
	agent_start --cgroup "$CGROUP" --max-overhead 0.0001 "$@"
	background "${IN_CGROUP[@]}" "$CGROUP/load" "$STALL" volley 600
	LOAD=$!
}

# Each scrape ends a pause.
hardly_watches() { sleep 1 && metrics_say 'metric("watched_ratio") | at_most(0.1)'; }
has_pauses() { sleep 1 && metrics_say 'metric("watched_ratio") | at_most(0.99)'; }
watches_all() { sleep 1 && metrics_say 'metric("watched_ratio") | equals(1)'; }

TIMED='def blocked($labels): metric("cgroup_blocked_seconds_total"; ["/timed"] + $labels) // 0;
	def queued: metric("cgroup_runqueue_seconds_total"; ["/timed"]);'

@test "a busy program's totals are the kernel's own, and the pauses are told" {
	local options
	[[ $TEST_PLACE == host ]] || skip "under emulation, a program also waits long to start"
	for options in --collect=waits,kwork --no-causes; do
		overload "$options"
		wait_until hardly_watches
		"${IN_CGROUP[@]}" "$CGROUP/timed" "$STALL" volley 3 2000 >"$TRUTH"
		assert_metrics "$TIMED"'(blocked([]) + queued | within($truth[0].off_cpu_ns / 1e9; 5)),
			(queued | within($truth[0].runq_ns / 1e9; 10)),
			(metric("losses_total"; [is("collector"; "waits"), "paused_ns"]) | at_least(2e9))'
		assert_contains "$(<"$ERR")" 'warning: waits: paused_ns='
		stop_started
	done
}

@test "processes that live and die within a pause lose no time" {
	[[ $TEST_PLACE == host ]] || skip "under emulation, a program also waits long to start"
	overload --collect waits
	wait_until hardly_watches
	"${IN_CGROUP[@]}" "$CGROUP/timed" bash -c 'for _ in {1..60}; do "$0" nap 40; done' "$STALL" >"$TRUTH"
	fetch '/?format=json&comm=stall&cgroup='"${CGROUP##*/}"/timed
	# A nap is never shorter than was asked. What a process measures may include stolen time.
	assert_jq "$BODY" '(60 * 4e7) as $asked | .rows | total(.blocked_ns)
		| between(0.98 * $asked; 1.05 * ([$asked, ($truth | total(.blocked_ns))] | max))'
}

is_stopped() { [[ $(ps -o state= -p "$1") == T ]]; }

is_hooked() { grep -qs "tp_name:.*$1" "/proc/$TRACER_PID"/fdinfo/*; }

stops_without_hook() { # TRACEPOINT
	kill -STOP "$TRACER_PID"
	wait_until is_stopped "$TRACER_PID"
	is_hooked "$1" || return 0
	kill -CONT "$TRACER_PID"
	return 1
}

@test "under a flood of packets, the hooks on softirqs go in a pause too" {
	overload --collect waits
	is_hooked softirq_entry
	background "$WORKLOADS/kwork/load" flood 1000000000
	wait_until hardly_watches
	wait_until stops_without_hook softirq_entry
}

@test "threads that end in a pause keep their time when the ring buffer is full" {
	host_only
	overload --collect waits
	wait_until hardly_watches
	wait_until stops_without_hook sched_switch
	"${IN_CGROUP[@]}" "$CGROUP/timed" "$STALL" swarm $((20000 + 3000 * $(getconf _NPROCESSORS_ONLN))) >"$TRUTH"
	kill -CONT "$TRACER_PID"
	fetch '/?format=json'
	assert_jq "$BODY" '(.losses | (.ring_buffer_full | at_least(1)), (.journal_full | at_least(1))),
		(.rows | total(.blocked_ns) | at_least(0.98 * $truth[0].asked_ns))'
}

naps_are_known() {
	fetch '/debug/pprof/offwake?seconds=2&format=json'
	assert_jq "$BODY" '.rows | map(select(.pid == $pid)) | total(.blocked_ns) as $all
		| map(select(.wait_kind == "sleep" and any(.user_stack[]; . == "stall_nap")))
		| total(.blocked_ns) | at_least(3e8), within($all; 1)' --argjson pid "$1" 2>/dev/null
}

@test "time in pauses goes to the stacks that the watches found" {
	overload --collect waits
	background "${IN_CGROUP[@]}" "$CGROUP/timed" "$STALL" shifts
	wait_until hardly_watches
	wait_until naps_are_known "$!"
}

@test "a wait of over a second is told with its stack, and no longer than it was" {
	overload --collect waits
	wait_until hardly_watches
	"${IN_CGROUP[@]}" "$CGROUP/timed" "$STALL" holdups >"$TRUTH"
	fetch '/stalls?format=json'
	assert_jq "$BODY" '($truth[0].longest_ns * 1.02) as $most
		| map(select(.event == "stall" and .function == "stall_try_lock"))
		| (length | equals($truth[0].naps)), every(.duration_ns | between(1e8; $most)),
		every(if .cut_short then .sentence | contains("at least") else .duration_ns > 1.15e9 end)' --slurp
}

# Under the lowest ceiling, the machine's other programs would be reason enough to pause.
@test "the hooks come back for good once the load has gone" {
	overload --collect waits --max-overhead "$(jq -n "4 / $(getconf _NPROCESSORS_ONLN)")"
	wait_until has_pauses
	kill "$LOAD"
	wait_until watches_all
}

@test "with --no-pauses it watches all the time, and says that this costs too much" {
	overload --collect waits --no-pauses
	wait_for_line "$ERR" 'bpfprof: warning: even with next to no stacks' "$TRACER_PID"
	assert_metrics '(metric("watched_ratio") | equals(1)), (series("losses_total"; ["paused_ns"]) | equals([]))'
}
