#!/usr/bin/env bats
# runs-on: host
# also-on: arm64-6.1
#
# The parked goroutines of a stripped program, against Go's own dump and block profile. GO names
# another Go to build it with.
# shellcheck disable=SC2016,SC2034

load ../lib/common

JQ_LIBRARY=runtimes

setup_file() {
	local program=$WORKLOADS/runtimes/parked command tracers=()
	if [[ ${GO-} ]]; then
		program=$BATS_FILE_TMPDIR/parked
		(cd "$REPO/tests/workloads/runtimes/parked" &&
			CGO_ENABLED=0 "$GO" build -buildvcs=false -ldflags='-s -w' -o "$program")
	fi
	use_run parked
	workload_start "$program"
	for command in offwake why wall stalls; do
		OUT=$RUN.$command ERR=$RUN.$command.err trace_start "$command" -p "$WORKLOAD_PID" \
			--format json --lines
		tracers+=("$TRACER_PID")
	done
	workload_run
	for TRACER_PID in "${tracers[@]}"; do trace_stop; done
	stop_started
}

setup() { use_run parked; }

@test "parked goroutines have the stacks of Go's own dump, and their reasons" {
	assert_jq "$RUN.offwake" '.rows | map(select(.sampled and calls("main.(*store).goOn")))
		| (map({complete, frames: (.user_stack | map(select(test("^main\\.") and (test("^main.main.") | not))))})
			| agree($truth | map(select(.frames)); 200; map(select(test("^main.main.") | not)))),
		(map([(.user_stack | map(select(test("^main\\.")))[0] | function), .runtime.waits_for, .wait_kind]) | unique
			| equals([["main.accept", "network", "network"], ["main.choose", "select", "condition"],
				["main.receive", "channel", "condition"], ["main.send", "channel_room", "condition"],
				["main.sleep", "time", "sleep"]]))'
}

@test "the mutex's time is within 15% of the block profile" {
	assert_jq "$RUN.offwake" '.rows | map(select(.sampled and .wait_kind == "lock" and calls("main.contend")))
		| total(.blocked_ns) | within($truth[0].mutex_ns; 15)'
}

@test "why ranks the mutex, and takes the scheduler's sleeps for idle" {
	# At its gate it waits for as long as this test takes to start and stop the tracers.
	assert_jq "$RUN.why" '(.rows | map(select(.wait_kind == "lock"))[0] | (.sampled | equals(true)),
			(.sentence | test("^Goroutines of parked were parked .* in main.contend for a mutex, by samples"))),
		(.rows | map(select(.wait_kind != "cpu_queue" and (.sampled or calls("main.gate") | not)))
			| total(.blocked_ns) | at_most(5e8)),
		(.rows | map(select(calls("runtime.gcstopm") and .wait_kind != "cpu_queue")) | equals([])),
		(.idle | some(.wait_kind == "idle" and calls("runtime.stopm")), some(.sampled and .function == "main.receive"))'
}

@test "wall has them beside the threads, and stalls says that it has none" {
	assert_jq "$RUN.wall" '.rows | map(select(.sampled and .wait_kind == "lock" and calls("main.contend")))
		| every(.state == "blocked"), (total(.ns) | within($truth[0].mutex_ns; 15))'
	assert_contains "$(<"$RUN.stalls.err")" 'warning: goroutines park without a context switch'
	refute_contains "$(<"$RUN.wall.err")" 'goroutines park'
}

@test "a saved report keeps the mark" {
	"$BPFPROF" report -i "$RUN.offwake" --format json -o "$OUT"
	assert_jq "$OUT" 'def facts: .rows | map(select(.sampled) | [.user_stack, .wait_kind, .blocked_ns]) | sort;
		facts | (length | at_least(200)), equals($saved[0] | facts)' --slurpfile saved "$RUN.offwake"
}
