#!/usr/bin/env bats
# runs-on: amd64-6.1
# also-on: arm64-6.12
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers
#
# The static binary, alone in a crun container, with the DaemonSet's arguments and capabilities.

load ../lib/common
load ../lib/container
load ../lib/pmu
load ../lib/agent

# As Kubernetes would: root, the host's pids and the secret. The network stays the guest's own, and
# the ceiling is lifted, as emulation alone would break it.
make_pod() { # DIRECTORY
	local capabilities
	capabilities=$(daemonset_list add | sed 's/"\([A-Z]\)/"CAP_\1/g')
	install -D "$STATIC" "$1/rootfs/bpfprof"
	mkdir "$1/out"
	echo "$TOKEN" >"$1/out/token"
	PUBLIC=$1 NOBODY=0 make_bundle "$1" "$capabilities" '[]' "$(daemonset_list args)"
	jq '.process.args |= ["/bpfprof"] + . + ["--max-overhead", "100"]
		| .process.capabilities |= del(.ambient, .inheritable)
		| .mounts[-1].destination = "/etc/bpfprof"
		| .mounts += [{destination: "/var/lib/bpfprof", type: "tmpfs", source: "none"}]
		| .linux.namespaces -= [{type: "pid"}, {type: "network"}]' "$1/config.json" >"$1/pod.json"
}

network_runs() { awk '$1 == "NET_RX:" { for (i = 2; i <= NF; i++) n += $i; print n }' /proc/softirqs; }

setup_file() {
	local before
	export TOKEN=s3cret PORT=9477
	use_run pod
	make_pod "$BATS_FILE_TMPDIR"
	workload_start "$STALL" naps
	background crun run --bundle "$BATS_FILE_TMPDIR" --config "$BATS_FILE_TMPDIR/pod.json" \
		--pid-file "$RUN.pid" agent </dev/null >"$OUT" 2>"$ERR"
	wait_for_line "$ERR" Tracing "$!"

	mkdir /sys/fs/cgroup/napping
	echo "$WORKLOAD_PID" >/sys/fs/cgroup/napping/cgroup.procs
	workload_run
	workload_end
	limit_sample_rate 1000
	"$WORKLOADS/sampler" clock >>"$TRUTH"
	! has_pmu || "$WORKLOADS/contend" evict >>"$TRUTH"

	fetch /metrics
	mv "$BODY" "$RUN.before"
	before=$(network_runs)
	for _ in {1..500}; do echo >"/dev/udp/127.0.0.1/$PORT"; done
	echo $(($(network_runs) - before)) >"$RUN.network"
	fetch /metrics
	mv "$BODY" "$RUN.metrics"
}

teardown_file() {
	crun delete --force agent 2>/dev/null || true
	stop_started
	restore_sample_rate
	rmdir /sys/fs/cgroup/napping
}

setup() {
	use_run pod
	BODY=$RUN.metrics
}

@test "every collector runs, and no capability is left" {
	assert_scraped 'series("collector_up"; []) | (length | equals(5)), every(endswith(" 1"))'
	assert_contains "$(<"/proc/$(<"$RUN.pid")/status")" $'CapPrm:\t0000000000000000'
}

@test "waits, softirqs, throttles and findings equal the kernel's and their owners' records" {
	assert_scraped 'def grown(f): f - ($before | split("\n") | f // 0);
		(metric("cgroup_blocked_seconds_total"; [is("cgroup"; "/napping"), is("kind"; "sleep")])
			| within($truth[0].blocked_ns / 1e9; 5)),
		(grown(metric("kwork_runs_total"; [is("name"; "NET_RX")])),
		 grown(metric("kwork_run_duration_seconds_count"; [is("softirq"; "NET_RX")])),
		 grown(metric("kwork_delay_seconds_count"; [is("softirq"; "NET_RX")]))
			| within($network[0]; 10)),
		(metric("perf_throttles_total"), metric("perf_event_throttles_total";
			[is("event"; "cpu-clock"), is("owner"; "sampler")]) | equals($truth[1].throttles)),
		(metric("pmu_findings_total"; [is("kind"; "error_state")])
			| equals($truth | map(select(.error)) | length))' \
		--rawfile before <(grep NET_RX "$RUN.before") --slurpfile network "$RUN.network"
}

@test "every metric that the dashboard and the rules name exists" {
	local name names metrics
	metrics=$(<"$BODY")
	names=$(grep -oh 'bpfprof_[a-z_]*' "$DEPLOY"/{dashboard.json,alerts.yml} | sort -u)
	assert_contains "$names" bpfprof_blocked_seconds_total
	for name in $names; do
		[[ $metrics == *$'\n'"$name"[\ \{]* ]] || fail "there is no $name"
	done
}

@test "the history has whole stacks from outside the container, behind the token" {
	fetch '/?format=folded'
	grep -q '^stall;.*__libc_start_main;.*nanosleep' "$BODY"
	TOKEN=wrong request /metrics
	assert_answer 401
}

@test "it listens on loopback unless told otherwise, and elsewhere only with a token or --no-auth" {
	local address
	kill -TERM "$(<"$RUN.pid")"
	wait_until gone "$(<"$RUN.pid")"
	use_run
	for address in :9477 0.0.0.0:9477 '[::]:9477'; do
		assert_refused 2 'add --token-file FILE, or --no-auth' "$BPFPROF" agent --listen "$address"
	done
	trace_start agent --collect throttle
	grep -q ' 0100007F:2505 00000000:0000 0A ' /proc/net/tcp
	trace_stop TERM
	trace_start agent --collect throttle --listen 0.0.0.0:9477 --no-auth
	grep -q ' 00000000:2505 00000000:0000 0A ' /proc/net/tcp
	TOKEN='' fetch /metrics
}
