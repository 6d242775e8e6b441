#!/usr/bin/env bats
# runs-on: host
# builds: tsan
#
# bpfprof's threads under ThreadSanitizer, which makes the exit status 66 if it finds a race.

load ../lib/common
load ../lib/agent
load ../lib/readers

setup() {
	export BPFPROF=$REPO/build/tsan/bpfprof
	# The sanitizer needs the classic layout of memory. The reader of files is a forked child.
	# shellcheck disable=SC2034
	TRACE_PREFIX=(setarch -R env TSAN_OPTIONS=die_after_fork=0:halt_on_error=1:atexit_sleep_ms=0)
	stall_pipe
	background sleep 600 {HOLDER}>&-
	TARGET=$!
}

has_reports() { (($(grep -c schema "$OUT") >= $1)); }

@test "reports at intervals to a slow reader, and a signal" {
	trace_into_pipe offwake -p "$TARGET" --interval 20ms --format json
	resume_pipe python3 -c 'import os, time
while os.write(1, os.read(0, 4096)): time.sleep(0.01)'
	wait_until has_reports 5
	trace_stop
}

@test "a compressed file" {
	trace_start offwake -p "$TARGET" --interval 20ms 0.2 -o "$OUT.json.gz"
	trace_wait
	gzip -t "$OUT.json.gz"
}

@test "giving up on a reader" {
	trace_into_pipe offwake -p "$TARGET" --interval 20ms
	signal_tracer INT
	trace_stop INT 1
}

@test "the agent under requests from several clients at once" {
	local path clients=() client
	cd "$BATS_TEST_TMPDIR"
	receive 503 200
	agent_start -p "$TARGET" --interval 50ms --data-dir history --step 0.1 --push-interval 0.1 \
		--otlp "$RECEIVER" --pyroscope "$RECEIVER"
	for path in /metrics /metrics / /why /stalls /healthz '/debug/pprof/offwake?seconds=100ms' \
		'/debug/pprof/wall?seconds=100ms&format=json'; do
		background curl -sSf "$URL$path"{,,,} >/dev/null
		clients+=("$!")
	done
	for client in "${clients[@]}"; do wait "$client" || fail "a request failed:" "$(<"$ERR")"; done
	background curl -s "$URL/debug/pprof/offwake?seconds=5m" >/dev/null
	fetch /healthz
	trace_stop TERM
}

@test "spe report, whose decoder runs ahead" {
	cd "$BATS_TEST_TMPDIR"
	"$WORKLOADS/spe/generate" perf.data records=100000 no-context cpu-wide >/dev/null
	"${TRACE_PREFIX[@]}" "$BPFPROF" spe report -i perf.data -o report
}
