#!/usr/bin/env bats
# runs-on: host
#
# HotSpot's frames against its own stack traces, and its locks. JDK names another than Debian's.
# shellcheck disable=SC2016,SC2034

load ../lib/common

JQ_LIBRARY=runtimes
JDK=${JDK:-/usr/lib/jvm/java-17-openjdk-$(dpkg --print-architecture)}

setup_file() { "$JDK/bin/javac" -d "$BATS_FILE_TMPDIR" "$REPO"/tests/workloads/runtimes/*.java; }
setup() { use_run; }

start_java() { # CLASS [ARGUMENT...]
	workload_start "$JDK/bin/java" -XX:+UnlockDiagnosticVMOptions -XX:+ShowHiddenFrames \
		-XX:-UsePerfData -cp "$BATS_FILE_TMPDIR" "$@"
}

trace() { # COMMAND [OPTION...]
	trace_start "$1" -p "$WORKLOAD_PID" --format json "${@:2}"
	workload_run
	trace_stop
}

@test "stacks agree with Java's own, through compiling, inlining, deoptimising and collections" {
	start_java Maze 4 200
	trace offwake --lines --self-check
	assert_jq "$OUT" 'def plain: map(sub("/0x[0-9a-f]+"; ""));
		(naps("Maze.nap"; "sleep"; plain) | agree($truth; 200; plain), mostly_whole), caches_agree(100),
		(.rows | some(.waker.runtime and (.waker | calls("Maze.wander"))))'
}

@test "threads that were asleep before the trace agree with jstack" {
	start_java Waits monitor
	"$BPFPROF" offwake -p "$WORKLOAD_PID" --format json --lines -o "$OUT" 0.3 2>"$ERR"
	"$JDK/bin/jstack" "$WORKLOAD_PID" >"$RUN.jstack"
	assert_jq "$OUT" '($dump | split("\n\n") | map(select(test("^\"(main|pool-)"))
			| [scan("\tat ([^(]*)\\(([^/\n]*/)?([^)]*)\\)")
				| .[0] + (if .[2] | test(":") then " (\(.[2]))" else "" end)])) as $own
		| ($own | length | equals(4)),
		(.rows | map(select(.comm | test("^pool-")), select(calls("Waits.main")) | scripts) | sort
			| equals($own | sort))' --rawfile dump "$RUN.jstack"
}

@test "a monitor leads to its holder's sleep, and a pool and the JVM's own threads are idle" {
	start_java Waits monitor
	trace why
	assert_jq "$OUT" 'lock_leads_to("Waits.viaMonitor"; "Waits.refreshCache"),
		(.rows[0].object.name | test("^monitor 0x")), rest("^pool-"), rest("^VM Periodic"),
		rest("^Reference Handl"), rest("^Signal Dispatch")'
}

@test "so does a ReentrantLock" {
	start_java Waits lock
	trace why
	assert_jq "$OUT" 'lock_leads_to("Waits.viaLock"; "Waits.refreshCache")'
}

@test "time stopped for the collector is called that" {
	start_java Waits collector
	trace why
	assert_jq "$OUT" '.rows | map(select(.comm == "worker-*" and .wait_kind != "cpu_queue")) | . as $all
		| map(select(.wait_kind == "safepoint")) | (share_of($all) | at_least(0.9)),
		some(.sentence | test("a safepoint or the collector"))'
}

@test "running samples have Java's frames" {
	start_java Waits collector
	trace wall
	assert_jq "$OUT" '.rows | map(select((.comm | test("^worker-[1-7]")) and .state == "running"))
		| some(.complete and calls("java.lang.Thread.run") and .runtime.frames[:1] == "s")'
}

@test "a pinned virtual thread has its own frames above its carrier's" {
	"$JDK/bin/javap" java.lang.Thread | grep -q startVirtualThread || skip "this Java has no virtual threads"
	start_java Waits pinned
	trace offwake
	assert_jq "$OUT" '.rows | some(.wait_kind == "pipe" and calls("Waits.awaitChild") and .complete
		and calls("java.util.concurrent.ForkJoinWorkerThread.run"))'
}
