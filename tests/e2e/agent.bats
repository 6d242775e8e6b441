#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers
#
# The agent's series, its ceiling, and how it ends.

load ../lib/common
load ../lib/pmu
load ../lib/agent

setup() { make_cgroups .; }

teardown() {
	stop_started
	remove_cgroups
}

watch_cgroup() { agent_start --cgroup "$CGROUP" "$@"; }

# Returns once it is asleep in there.
sleep_in() { # NAME
	mkdir -p "$CGROUP/$1"
	background "${IN_CGROUP[@]}" "$CGROUP/$1" sleep 600
	wait_until has_line "/proc/$!/stat" "$! (sleep) S"
}

@test "series name the container, stay text, overflow into other, and retire" {
	local id=0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef first
	local pod=11111111-2222-3333-4444-555555555555
	sleep_in "pod$pod/docker-$id.scope"
	first=$!
	sleep_in $'a"b\\n} 1\e[2J\xff\t.service'
	watch_cgroup --collect waits --max-cgroups 2 --retire-after 0.1
	fetch /metrics
	sleep_in third
	assert_metrics 'def blocked(labels): metric("cgroup_blocked_seconds_total"; [labels]);
		(blocked(is("container_id"; $id), is("pod_uid"; $pod)),
		 blocked(is("unit"; "a\\\"b\\\\n} 1\\\\x1b[2J\\\\xff\\\\x09.service")),
		 blocked(is("cgroup"; "other")) | at_least(1e-9)),
		(blocked("/third") | equals(null)),
		(metric("blocked_seconds_total") as $all | blocked(empty) | within($all; 1e-6))' \
		--arg id "$id" --arg pod "$pod"
	promtool check metrics <"$BODY"
	cp "$BODY" "$RUN.before"

	kill "$first"
	wait_until metrics_say 'series("cgroup_blocked_seconds_total"; ["/third"]) | length | at_least(1)'
	refute_contains "$(<"$BODY")" "$id"
	assert_scraped 'counters as $now | $before | split("\n") | counters | to_entries
		| every(($now[.key] // .value) >= .value)' --rawfile before "$RUN.before"
}

@test "past the ceiling the share falls, totals stay exact, and the share recovers" {
	mkdir "$CGROUP/volley"
	watch_cgroup --collect waits --max-overhead "$(jq -n "4 / $(getconf _NPROCESSORS_ONLN)")"
	background "${IN_CGROUP[@]}" "$CGROUP/volley" "$STALL" volley 600
	wait_until metrics_say '(metric("stack_share_ratio") | at_most(0.1)),
		(metric("bpf_cpu_seconds_total") | at_least(1e-3))'
	mkdir "$CGROUP/timed"
	"${IN_CGROUP[@]}" "$CGROUP/timed" "$STALL" volley 3 >"$TRUTH"
	assert_metrics '(metric("cgroup_blocked_seconds_total", "cgroup_runqueue_seconds_total"; ["/timed"])
		| at_least(0)), ([metric("cgroup_blocked_seconds_total", "cgroup_runqueue_seconds_total";
		["/timed"])] | add | within($truth[0].off_cpu_ns / 1e9; 5))'
	kill "$!"
	wait_until share_has_risen
}

share_has_risen() { sleep 1 && metrics_say 'metric("stack_share_ratio") | at_least(0.2)'; }

@test "past the ceiling, a busy thread's long waits keep their own stacks and wakers" {
	workload_start "$STALL" hiccups
	agent_start -p "$WORKLOAD_PID" --collect waits --max-overhead 0.0001 --no-pauses
	wait_until metrics_say 'metric("stack_share_ratio") | at_most(0.01)'
	workload_run
	fetch '/?format=json'
	# A wakeup that the kernel withheld is "unknown". One that the ceiling cost is "not sampled".
	JQ_LIBRARY=offwake assert_jq "$BODY" '(.losses.waker_missed // 0) as $withheld
		| .rows | map(select(any(.user_stack[]; . == "stall_nap")))
		| (total(.blocked_ns + .runq_ns) | within($truth[0].napped_ns; 10)),
		any(.waker.kind == "timer"),
		(map(select(waker_missed)) | total(.count) | at_most($withheld)),
		(map(select(.waker.kind == "timer" or waker_missed)) | total(.count)
			| equals($truth[0].naps))'
}

@test "a waker whose stack the loader finishes is no loss" {
	workload_start "$STALL" volley 1
	agent_start -p "$WORKLOAD_PID" --collect waits
	workload_run
	fetch /why
	assert_metrics 'metric("losses_total"; ["stack_store_full"]) | equals(0)'
}

@test "a ceiling below the cost of exact totals is told" {
	watch_cgroup --collect waits --max-overhead 0.0001 --no-pauses
	wait_for_line "$ERR" 'bpfprof: warning: even with next to no stacks' "$TRACER_PID"
	assert_metrics 'metric("overhead_limit_ratio") as $limit | ($limit | within(1e-6; 1e-6)),
		(metric("overhead_ratio") | at_least($limit))'
}

@test "a collector that cannot run is reported, and the rest go on" {
	"$BPFPROF" doctor --format json >"$BATS_TEST_TMPDIR/doctor"
	jq -e '.rows[] | select(.feature == "throttle") | .status == "unavailable"' \
		"$BATS_TEST_TMPDIR/doctor" || skip "this kernel can run them all"
	watch_cgroup --collect kwork,throttle
	assert_contains "$(<"$ERR")" 'warning: throttle is left out: '
	assert_metrics 'series("collector_up"; []) | sort | equals([
		"bpfprof_collector_up{collector=\"kwork\"} 1",
		"bpfprof_collector_up{collector=\"kwork_latency\"} 1",
		"bpfprof_collector_up{collector=\"throttle\"} 0"])'
	request /debug/pprof/offwake
	assert_answer 503 'waits are not being collected'
	assert_refused 3 'throttling cannot be watched' \
		"$BPFPROF" agent --listen 127.0.0.1:0 --cgroup "$CGROUP" --collect throttle
}

@test "without privileges it says what to grant, once" {
	assert_refused 3 'tracing needs CAP_BPF and CAP_PERFMON' setpriv --bounding-set -all \
		"$BPFPROF" agent --listen 127.0.0.1:0 --cgroup "$CGROUP"
}

@test "it drops its capabilities, and SIGTERM ends it with the profiles under way sent" {
	local socket
	sleep_in one
	watch_cgroup
	assert_equal "$(getpcaps "$TRACER_PID")" \
		"$TRACER_PID: cap_dac_read_search,cap_sys_ptrace,cap_checkpoint_restore=ep"
	grep -q '^NoNewPrivs:.1' "/proc/$TRACER_PID/status"
	exec {socket}<>"/dev/tcp/127.0.0.1/$PORT"
	printf 'GET /debug/pprof/offwake?seconds=600&format=folded HTTP/1.0\r\n\r\n' >&"$socket"
	fetch /metrics
	fetch /metrics
	trace_stop TERM
	assert_matches "$(cat <&"$socket")" '200 OK.*sleep;.*nanosleep'
	[[ ! -s $OUT ]]
}

@test "SIGKILL leaves no program loaded, and the port free" {
	local programs
	watch_cgroup
	fetch /metrics
	programs=$(awk '$1 == "prog_id:" { print $2 }' "/proc/$TRACER_PID/fdinfo/"* | sort -u)
	still_loaded() {
		PATH=$PATH:/usr/sbin bpftool prog show | cut -d : -f 1 | grep -qxF "$programs"
	}
	all_unloaded() { ! still_loaded; }
	still_loaded
	trace_stop KILL 137
	wait_until all_unloaded
	trace_start agent --cgroup "$CGROUP" --collect kwork --listen "127.0.0.1:$PORT"
}

@test "the history forgets what is older than --history" {
	watch_cgroup --collect waits --history 1 --interval 0.1
	sleep_in one
	fetch '/?format=folded'
	assert_contains "$(<"$BODY")" nanosleep
	kill "$!"
	is_forgotten() { fetch '/?format=folded' && ! grep -q nanosleep "$BODY"; }
	wait_until is_forgotten
}

@test "it runs a COMMAND, and ends with its status" {
	run "$BPFPROF" agent --listen 127.0.0.1:0 --collect waits -- sh -c 'exit 7'
	assert_equal "$status" 7
}
