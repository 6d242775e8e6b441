#!/usr/bin/env bats
# runs-on: host
#
# V8's frames against its own stack traces, and node's waits. NODE names another node.
# shellcheck disable=SC2016,SC2034

load ../lib/common

JQ_LIBRARY=runtimes
SCRIPTS=$REPO/tests/workloads/runtimes
NODE=${NODE:-node}
# Builtins have no line.
NAPS='naps("nap"; "condition"; map(select(IN("map", "next", "wait") | not)))'

setup() { use_run; }

trace() { # COMMAND [OPTION...]
	trace_start "$1" -p "$WORKLOAD_PID" --format json "${@:2}"
	workload_run
	trace_stop
}

@test "stacks agree with V8's own, in every tier and through inlining" {
	workload_start "$NODE" "$SCRIPTS/maze.js" 800
	trace offwake --lines --self-check
	assert_jq "$OUT" "$NAPS"' | agree($truth; 200; .), (map(select(.frames | any(test("^steadily ")))) | mostly_whole)'
	assert_jq "$OUT" 'caches_agree(100)'
}

@test "none is wrong while the collector moves functions and code" {
	workload_start "$NODE" --expose-gc "$SCRIPTS/maze.js" 400
	trace offwake --lines
	assert_jq "$OUT" "$NAPS"' | agree($truth; 100; .)'
}

@test "a blocked event loop names its JavaScript function" {
	workload_start "$NODE" "$SCRIPTS/loop.js"
	trace stalls -m 200ms
	assert_jq "$OUT" 'map(select(.event == "stall" and .away_from.place == "its event loop" and (.ongoing | not)))
		| map(.causes | map(select(.cause.kind == "cpu"))[0].function) | equals(["renderReport", "renderReport"])' --slurp
}

@test "libuv's pool is idle" {
	workload_start "$NODE" "$SCRIPTS/loop.js"
	trace why
	assert_jq "$OUT" 'def in_pool: calls("uv_cond_wait") and (.runtime.frames // "" | test("[slr]") | not);
		(.idle | some(in_pool and .threads >= 4)), (.rows | map(select(in_pool)) | total(.blocked_ns) | at_most(1e8))'
}
