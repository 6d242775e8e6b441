#!/usr/bin/env bats
# runs-on: arm64-6.1 arm64-6.12
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers
#
# One trace of all scenes on the emulated PMU, held against what the events' owners were told.

load ../lib/common
load ../lib/pmu

setup_file() {
	use_run scenes
	limit_sample_rate 1000
	workload_start "$WORKLOADS/contend" quiet multiplex evict move churn starve stick
	# Away from the scenes, as the kernel skips a kprobe that interrupts a look into a map.
	local TRACE_PREFIX=(taskset -c 1)
	trace_start pmu-sched-audit --format json --strict --save "$RUN.saved"
	workload_run
	"$WORKLOADS/sampler" cycles >>"$TRUTH"
	trace_stop INT 4
	workload_end
}

teardown_file() {
	stop_started
	restore_sample_rate
}

setup() { use_run scenes; }

@test "it lists an event opened before it, and those left in peace have no finding" {
	assert_jq "$OUT" '(.source | equals("hooks")), (.losses | del(.stop_missed) | equals({})),
		(.holders | map([.id, .pinned, .owner, .cpu, .state, .idx >= 0]) | equals([
			[told("early").id, true, {pid: told("early").pid, comm: "contend"}, 0,
			 "counting", true]])),
		(findings_of("quiet"), findings_of("early"), findings_of("control") | equals([])),
		(row_of("quiet") | (.running_share | equals(1)), (.starts - .stops | equals(0)),
			(.reasons.context_switch.stops - told("quiet").switches | between(-2; 2)),
			(.reasons | keys | equals(["context_switch", "owner"])))'
	refute_contains "$(<"$ERR")" 'cannot probe'
}

@test "multiplexing has the owner's running share, and the rival as its culprit" {
	assert_jq "$OUT" '(("multiplexed", "multiplexed_thread") as $name | told($name) as $told
			| findings_of($name; "multiplexed")
			| every(by_rival($name) and .severity == "warning"),
			  (.[0].running_share | near($told.running_ns / $told.enabled_ns; 5))),
		(("multiplexed", "multiplexed_thread") as $name | told($name) as $told | row_of($name)
			| (.main_reason | equals("rotation")),
			  (.stopped_ns | within($told.enabled_ns - $told.running_ns; 35)))'
}

@test "an eviction into ERROR and a starved group name who holds the counters" {
	assert_jq "$OUT" '(("evicted", "latecomer") as $name | (told($name).error | equals(true)),
			(findings_of($name; "error_state") | (length | equals(1)),
				every(by_rival($name) and .severity == "fault"),
				(.[0].holders | map([.pid, .pinned])
					| equals([[told($name).rival, told($name).counters]])))),
		(told("starved").running_ns | equals(0)),
		(row_of("starved") | [.starts, .stops] | equals([0, 0])),
		(.findings | map(select(.kind == "starved")) | every(by_rival("starved")),
			some(.id == told("starved").id), (length | equals(told("starved").counters)))'
}

@test "the rival's open is a move, its enables are churn, and a throttle is neither" {
	assert_jq "$OUT" '(told("moved").restarted | equals(true)),
		(row_of("moved") | [.moves, .reasons.open.stops] | equals([1, 1])),
		(findings_of("moved") | (length | equals(1)),
			every(.kind == "moved" and .severity == "info" and by_rival("moved")
				and .idx != .from_idx)),
		(told("churned").enables as $enables
			| (row_of("churned") | [.moves, .reasons.enable.stops] | equals([0, $enables])),
			  (findings_of("churned") | every(.kind == "churn" and .severity == "warning"
				and by_rival("churned") and .times == $enables + 1))),
		(findings_of("cycles") | equals([])),
		(row_of("cycles").reasons.throttle
			| (.stops | at_least(5), equals(told("cycles").throttles)),
			  (.stopped_ns | within(told("cycles").throttled_ns; 25)))'
}

@test "a stuck counter is a fault, a rare event is not, and nothing else has stalled" {
	assert_jq "$OUT" '(told("stuck"), told("rare") | .count | equals(0)),
		(.findings | map(select(.kind == "stalled") | [.id, .severity, .culprit])
			| equals([[told("stuck").id, "fault", null], [told("rare").id, "info", null]])),
		(findings_of("stuck"; "stalled")[0] | .end_ns - .start_ns | at_least(19e7))'
}

@test "replaying the saved records gives the very same report" {
	"$BPFPROF" pmu-sched-audit --replay "$RUN.saved" --format json | without_provenance |
		cmp - <(without_provenance "$OUT")
}

# On a stalled CPU too few looks fall into the scene to see the rival on the counters.
# bats test_tags=timing
@test "polling finds multiplexing and its culprit too, and says what it misses" {
	[[ $TEST_PLACE == *-6.1 ]] || skip "it has fentry, which perf_event_paranoid does not block"
	use_run polled
	workload_start "$WORKLOADS/contend" multiplex_long
	TRACE_PREFIX=("${WITH_TWO_CAPABILITIES[@]}")
	trace_start pmu-sched-audit --format json
	workload_run
	trace_stop
	assert_jq "$OUT" '(.source | equals("polling")),
		(.findings | some(.kind == "multiplexed" and .owner.comm == "rival"
			and by_rival("multiplexed")))'
	assert_matches "$(<"$ERR")" 'perf_event_paranoid=3 blocks.*misses stalls.*CAP_SYS_ADMIN'
}

@test "events of another pid namespace are in no listing, but get their state and share" {
	[[ $TEST_PLACE == *-6.12 ]] || skip "the same on every kernel"
	use_run apart
	workload_start "$WORKLOADS/contend" hog
	TRACE_PREFIX=(unshare --pid --fork --mount-proc)
	trace_start pmu-sched-audit --format json
	workload_run
	kill -INT "$(pgrep -P "$TRACER_PID")"
	trace_wait
	assert_jq "$OUT" '.rows | map(select(.state == "counting"))
		| (length | equals(told("early").counters)),
		  every(.owner.comm == "contend" and .running_share > 0.99)'
}
