#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers
#
# Bad options and bad requests. One agent takes all the requests, and must outlive them.

load ../lib/common
load ../lib/agent

setup_file() {
	use_run shared
	export TOKEN=s3cret+/=
	printf '\xef\xbb\xbf%s\r\n' "$TOKEN" >"$RUN.token"
	background "$STALL" shifts
	export TARGET=$!
	agent_start -p "$TARGET" --collect waits --token-file "$RUN.token"
	export TRACER_PID
}

setup() { use_run shared; }

teardown() {
	stop_started
	alive "$TRACER_PID"
}

refused() { assert_refused "$1" "$2" "$BPFPROF" agent -p "$TARGET" "${@:3}"; }
curl_status() { curl --noproxy '*' -s -o /dev/null -w '%{http_code}' "$@"; }

@test "bad options are refused in one line" {
	local address
	for address in 9477 127.0.0.1 127.0.0.1: 127.0.0.1:65536 127.0.0.1:-1 ::1:80 127.0.0.1:80x; do
		refused 2 "invalid --listen '$address'" --listen "$address"
	done
	for percent in 0 101 -1 nan 1e0 0,5 ''; do
		refused 2 "invalid --max-overhead '$percent'" --max-overhead "$percent"
	done
	refused 2 'choose from waits, kwork, throttle, pmu' --collect waits,cpu
	refused 2 'exclude each other' --no-auth --token-file "$RUN.token"
	refused 2 'invalid --history' --history 0
}

@test "a file that holds no single token is refused, and is not shown" {
	local file=$BATS_TEST_TMPDIR/token content
	refused 1 'No such file' --token-file "$file"
	refused 1 'Is a directory' --token-file "$BATS_TEST_TMPDIR"
	refused 2 'does not hold a token' --token-file /dev/zero
	for content in '' ' \n' 'hush hush' 'hush\nhush\n' 'hush\0hush' '\xff\xfeh\0u\0'; do
		printf '%b' "$content" >"$file"
		refused 2 'does not hold a token' --token-file "$file"
		refute_contains "$(<"$BATS_TEST_TMPDIR/refusal")" hush
	done
}

@test "a port in use is an error, and its holder goes on" {
	refused 1 "cannot listen on 127.0.0.1:$PORT: Address already in use" --listen "localhost:$PORT"
	fetch /healthz
}

@test "only /healthz answers without the token, which may also be a password" {
	local path wrong
	for path in / /metrics /debug/pprof/offwake /debug/pprof/wall /nothing; do
		TOKEN='' request "$path"
		assert_answer 401 'token is wrong or missing'
	done
	for wrong in "${TOKEN%?}" "$TOKEN$TOKEN" "${TOKEN^^}"; do
		TOKEN=$wrong request /metrics
		assert_answer 401
		assert_equal "$(curl_status -u "me:$wrong" "$URL/metrics")" 401
	done
	TOKEN='' fetch /healthz
	assert_equal "$(curl_status -u "me:$TOKEN" "$URL/metrics")" 200
	assert_metrics 'metric("http_responses_total"; [is("code"; 401)]) | equals(11)'
}

@test "a bad seconds, format, path or method gets its status and a reason" {
	local bad
	for bad in '' 0 -1 abc 1e3 nan 1.2.3 5x %1b%5b2J; do
		request "/debug/pprof/offwake?seconds=$bad"
		assert_answer 400 'give a positive number of seconds'
	done
	assert_answer 400 '\x1b[2J'
	request '/debug/pprof/wall?seconds=601'
	assert_answer 400 'at most 600'
	request '/debug/pprof/wall?seconds'
	assert_answer 400 'write it as ?seconds=10'
	request '/?format=perfetto'
	assert_answer 400 'choose from'
	request /debug/pprof/heap
	assert_answer 404 /debug/pprof/offwake
	send_raw $'POST /metrics HTTP/1.0\r\n\r\n'
	assert_answer 405 'use GET'
	send_raw $'\x16\x03\x01 nonsense\r\n\r\n'
	assert_answer 400
	send_raw $'HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n'
	assert_answer 200
	[[ ! -s $BODY ]]
}

@test "an oversized request is refused" {
	local long
	printf -v long '%020000d' 0
	request "/metrics?$long"
	assert_answer 431 'under 8 KiB'
	TOKEN=$long request /metrics
	assert_answer 431
	send_raw "$long"
	assert_answer 431
	send_raw $'POST / HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n'
	assert_answer 413
	fetch "/metrics?${long:0:7000}"
}

@test "idle clients make way for others, and one that trickles is dropped" {
	local socket
	for _ in {1..100}; do exec {socket}<>"/dev/tcp/127.0.0.1/$PORT"; done
	assert_metrics '(metric("http_dropped_connections_total"; [is("reason"; "crowded")])
		| at_least(37)), (metric("open_fds") | at_least(64))'

	exec {socket}<>"/dev/tcp/127.0.0.1/$PORT"
	printf 'GET /metrics HTTP/1.1\r\n' >&"$socket"
	fetch '/debug/pprof/offwake?seconds=0.5&format=folded'
	assert_contains "$(<"$BODY")" stall_nap
	trickle() { ! (printf 'A: b\r\n' >&"$socket") 2>/dev/null; }
	wait_until trickle
	assert_metrics 'metric("http_dropped_connections_total"; [is("reason"; "slow")]) | at_least(1)'
}

@test "a crowd that asks for the page does not lock a scrape out" {
	local socket
	for _ in {1..40}; do
		exec {socket}<>"/dev/tcp/127.0.0.1/$PORT"
		printf 'GET / HTTP/1.0\r\nAuthorization: Bearer %s\r\n\r\n' "$TOKEN" >&"$socket"
	done
	fetch /metrics
}

@test "a fifth profile at once is refused, until a client hangs up" {
	local socket
	for _ in 1 2 3 4; do
		exec {socket}<>"/dev/tcp/127.0.0.1/$PORT"
		printf 'GET /debug/pprof/offwake?seconds=600 HTTP/1.0\r\nAuthorization: Bearer %s\r\n\r\n' \
			"$TOKEN" >&"$socket"
	done
	fetch /metrics
	request '/debug/pprof/offwake?seconds=0.1'
	assert_answer 429 '4 profiles'
	exec {socket}>&-
	wait_until fetch '/debug/pprof/offwake?seconds=0.1'
}
