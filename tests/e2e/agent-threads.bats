#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers
#
# One of the agent's threads is stopped, and the others must do their work.

load ../lib/common
load ../lib/agent

setup() {
	use_run
	background sleep infinity
	agent_start -p "$!" --collect waits
	fetch /metrics
}

thread_named() { # NAME
	local comm
	comm=$(grep -lx "$1" "/proc/$TRACER_PID"/task/*/comm) && comm=${comm%/comm} && echo "${comm##*/}"
}

hold() { # TID
	background "$WORKLOADS/loader/hold-thread" "$1" 2>"$RUN.hold"
	HOLDER=$!
	wait_for_line "$RUN.hold" holding "$HOLDER"
}

let_go() { kill "$HOLDER" && wait_until gone "$HOLDER"; }
blocked() { awk '/^bpfprof_blocked_seconds_total/ { sum += $2 } END { printf "%d", sum * 1e6 }' "$BODY"; }

@test "while collecting stands still, /healthz is answered and /metrics has the last totals" {
	local before
	hold "$TRACER_PID"
	fetch /healthz
	send_raw $'GET /metrics HTTP/1.0\r\n\r\n'
	assert_answer 200
	before=$(blocked)
	send_raw $'GET /metrics HTTP/1.0\r\nX-Prometheus-Scrape-Timeout-Seconds: 0.1\r\n\r\n'
	assert_scraped 'metric("metrics_age_seconds"; []) | at_least(1)'
	assert_equal "$(blocked)" "$before"
	let_go
	assert_metrics 'metric("metrics_age_seconds"; []) | equals(0)'
	# The target has slept through the second that the first scrape waited.
	(($(blocked) > before + 500000))
}

@test "while a page is being drawn, metrics stay fresh, and the page comes in the end" {
	local page
	hold "$(thread_named renderer)"
	exec {page}<>"/dev/tcp/127.0.0.1/$PORT"
	printf 'GET /?format=folded HTTP/1.0\r\n\r\n' >&"$page"
	fetch /metrics
	assert_metrics 'metric("metrics_age_seconds"; []) | equals(0)'
	run ! read -r -t 0 -u "$page"
	let_go
	assert_matches "$(cat <&"$page")" '200 OK.*sleep;'
}
