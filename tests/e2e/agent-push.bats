#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers
#
# Pushes to a receiver on loopback, which fails in each way that it is told to.

load ../lib/common
load ../lib/pmu
load ../lib/agent

ID=0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
POD=11111111-2222-3333-4444-555555555555

setup() {
	use_run
	cd "$BATS_TEST_TMPDIR" || return
	unset {http,https,all}_proxy {HTTPS,ALL}_PROXY
}

teardown() {
	stop_started
	remove_cgroups
}

push() { # PROTOCOL [OPTION...]
	background sleep 600
	agent_start -p "$!" --collect waits "--$1" "$RECEIVER" --push-interval 0.2 "${@:2}"
}

has_requests() { (($(wc -l <requests) >= $1)); }
pushed() { # RESULT LEAST
	metrics_say 'metric("push_profiles_total"; [is("result"; $result)]) | at_least($least)' \
		--arg result "$1" --argjson least "$2"
}

decode() { # PROTOCOL
	local python=${XDG_DATA_HOME:-$HOME/.local/share}/bpfprof/opentelemetry/bin/python
	[[ -x $python ]] || skip "no opentelemetry-proto; scripts/setup test installs it if micromamba is there"
	"$python" "$REPO/tests/workloads/agent/decode_$1.py" bodies/???? >"$OUT"
}

# The agent sees a /var/log as a kubelet keeps it.
push_naps_of_a_pod() { # PROTOCOL
	local below=kubepods/pod$POD/cri-containerd-$ID.scope
	make_cgroups "$below"
	mkdir -p log/containers
	ln -s "/var/log/pods/shop_cart-7d9_$POD/server/0.log" "log/containers/cart-7d9_shop_server-$ID.log"
	receive 200
	workload_start "$STALL" naps
	echo "$WORKLOAD_PID" >"$CGROUP/$below/cgroup.procs"
	TRACE_PREFIX=(unshare --mount sh -c 'mount --bind log /var/log && exec "$@"' sh)
	agent_start -p "$WORKLOAD_PID" --collect waits --host node-3 "--$1" "$RECEIVER/" --push-interval 1
	workload_run
	trace_stop TERM
	decode "$1"
}

@test "OpenTelemetry's classes read the time, the stacks and the pod's names" {
	push_naps_of_a_pod otlp
	assert_jq "$OUT" '(map(select(.["bpfprof.wait_kind"] == "sleep"))
			| (total(.ns) | within($truth[0].blocked_ns; 5)),
			every((.stack | index("clock_nanosleep") < index("__libc_start_main"))),
			some(.["bpfprof.waker"] == "[timer]")),
		every(.type == ["off_cpu", "nanoseconds"] and .from > now - 600 and .from < now),
		(map([.["host.name", "service.name", "k8s.container.name", "k8s.pod.name",
			"k8s.namespace.name", "container.id", "thread.name", "process.pid"]]) | unique
			| equals([["node-3", "server", "server", "cart-7d9", "shop", $id, "stall", $pid]]))' \
		--arg id "$ID" --argjson pid "$WORKLOAD_PID"
	assert_jq requests '[.path, .headers["Content-Type"]]
		| equals(["/v1development/profiles", "application/x-protobuf"])'
}

@test "Pyroscope gets a labelled series, whose profile Go's pprof reads" {
	local ms
	push_naps_of_a_pod pyroscope
	assert_jq "$OUT" 'map([.__name__, .host, .service_name, .container, .pod, .namespace]) | unique
		| equals([["offwake", "node-3", "server", "server", "cart-7d9", "shop"]])'
	assert_jq requests '.path | equals("/push.v1.PusherService/Push")'
	ms=$(HOME=$PWD go tool pprof -top -cum -unit ms -symbolize none bodies/*.pprof |
		awk '$NF == "clock_nanosleep" { print int($4) }')
	assert_within "$ms" "$(jq '.blocked_ns / 1e6 | floor' "$TRUTH")" 5
}

@test "a push is tried again after each kind of passing failure, as late as it is told to" {
	receive reset 200 429:2 200 garbage 200 503 503 200
	push otlp
	wait_until has_requests 9
	assert_jq requests '(.[3].at - .[2].at | at_least(2)), (.[8].at - .[7].at | at_least(1))' --slurp
	for pair in 0000:0001 0002:0003 0004:0005 0006:0008; do cmp "bodies/${pair%:*}" "bodies/${pair#*:}"; done
	assert_metrics '(metric("push_retries_total") | equals(5)),
		(metric("push_profiles_total"; [is("result"; "refused")]) | equals(0))'
	assert_equal "$(grep -c 'answers 503' "$ERR")" 1
	refute_contains "$(<"$ERR")" $'\e'
}

@test "what a receiver refuses is counted, told once, and not sent again or elsewhere" {
	receive 400 400 401 302 partial 200
	push otlp
	wait_until pushed delivered 1
	assert_scraped '(metric("push_profiles_total"; [is("result"; "refused")]) | equals(5)),
		(metric("push_retries_total") | equals(0))'
	assert_equal "$(grep -c 'answers 400' "$ERR")" 1
	assert_contains "$(<"$ERR")" 'too old'
	assert_jq requests '.path != "/elsewhere"'
}

@test "a receiver that hangs delays nothing, and the queue has a bound" {
	receive hang
	push pyroscope --push-interval 0.1
	wait_until pushed queue_full 1
	assert_metrics '(metric("metrics_age_seconds") | equals(0)),
		(metric("push_queue_bytes") | between(1; 8 * 1024 * 1024))'
	fetch '/?format=json'
	trace_stop TERM
	assert_contains "$(<"$ERR")" 'its queue is full'
	assert_contains "$(<"$ERR")" 'profiles were not delivered'
}

@test "a dead receiver is told, and nothing is sent without a URL" {
	receive 200
	kill "$!"
	wait_until gone "$!"
	push otlp
	wait_for_line "$ERR" 'bpfprof: warning: otlp: cannot push' "$TRACER_PID"
	trace_stop TERM
	OTEL_EXPORTER_OTLP_ENDPOINT=$RECEIVER strace -f -o calls -e trace=connect \
		"$BPFPROF" agent --listen 127.0.0.1:0 --collect waits --push-interval 0.1 -- sleep 0.5 2>"$ERR"
	refute_contains "$(<calls)" AF_INET
}

make_certificate() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=receiver \
		-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem 2>/dev/null
	cat ca.pem key.pem >both.pem
}

@test "TLS is verified, and headers come from a file however it was saved" {
	make_certificate
	receive --tls both.pem 200
	printf '\xef\xbb\xbfAuthorization: Bearer s3cret \r\n\r\n# the tenant\r\nx-scope-orgid:shop' >headers
	push pyroscope --pyroscope-headers headers
	wait_for_line "$ERR" 'bpfprof: warning: pyroscope: cannot push: SSL certificate' "$TRACER_PID"
	trace_stop TERM
	[[ ! -s requests ]]
	push pyroscope --pyroscope-headers headers --push-ca ca.pem --verbose
	wait_until pushed delivered 1
	assert_jq requests '.headers | [.Authorization, .["x-scope-orgid"]] | equals(["Bearer s3cret", "shop"])'
	refute_contains "$(<"$ERR")" s3cret
}

@test "the image's files are enough to push over TLS" {
	"$DEPLOY/make-root" "$BPFPROF" root
	make_certificate
	receive --tls both.pem 200
	cat ca.pem >>root/etc/ssl/certs/ca-certificates.crt
	mkdir root/{proc,sys}
	TRACE_PREFIX=(unshare --mount sh -c
		'mount --rbind /proc root/proc && mount --rbind /sys root/sys && exec chroot root "$@"' sh)
	BPFPROF=/bpfprof push otlp
	wait_until pushed delivered 1
}

@test "a bad URL or file of headers is refused, and is not shown" {
	local agent=("$BPFPROF" agent --listen 127.0.0.1:0 -D 1) url=http://127.0.0.1:1
	assert_refused 2 'invalid --otlp' "${agent[@]}" --otlp 127.0.0.1:4318
	assert_refused 2 'invalid --pyroscope' "${agent[@]}" --pyroscope "file://$PWD/x"
	echo 'Bearer s3cret' >headers
	assert_refused 2 'line 1: this is no header' "${agent[@]}" --otlp "$url" --otlp-headers headers
	refute_contains "$("${agent[@]}" --otlp "$url" --otlp-headers headers 2>&1)" s3cret
	assert_refused 2 'add --otlp URL' "${agent[@]}" --otlp-headers headers
	assert_refused 3 'the static program' "$STATIC" agent --listen 127.0.0.1:0 -D 1 --otlp "$url"
}
