#!/usr/bin/env bats
# runs-on: host
# also-on: amd64-6.1
#
# CPython's frames against its own tracebacks, and its locks. PYTHON names another than Debian's.
# shellcheck disable=SC2016,SC2034

load ../lib/common

JQ_LIBRARY=runtimes
SCRIPTS=$REPO/tests/workloads/runtimes
PYTHON=${PYTHON:-/usr/bin/python3}

setup() { use_run; }

trace() { # SCENE COMMAND [OPTION...]
	workload_start "$PYTHON" -B "$SCRIPTS/waits.py" "$1"
	trace_start "$2" -p "$WORKLOAD_PID" --format json "${@:3}"
	workload_run
	trace_stop
}

@test "stacks agree with Python's own, through C, generators, coroutines and code that is freed" {
	workload_start "$PYTHON" -B "$SCRIPTS/maze.py"
	trace_start offwake -p "$WORKLOAD_PID" --format json --lines --self-check
	workload_run
	trace_stop
	assert_jq "$OUT" '(naps("nap"; "sleep"; .) | agree($truth; 200; .), mostly_whole), caches_agree(100),
		(.rows | some(calls("on_a_loop") and calls("nap")),
			some(.waker.runtime and (.waker | calls("wander"))),
			some(.runtime.frames // "" | test("sn+s"))),
		(.runtimes | map([.name, .read]) | equals([["CPython", true]]))'
}

@test "the GIL is a lock, and its time goes to what the holder ran" {
	trace gil why
	assert_jq "$OUT" '(.rows | map(select(.function == "step" and .wait_kind == "lock"))
		| (map(select(.object.name == "GIL")) as $named | total(.blocked_ns) as $all
			| $named | total(.blocked_ns) | at_least($all * 0.9)),
		(map(select(.cause.kind != "preempted")) | . as $all | map(select(root | .function == "hog"))
			| share_of($all) | at_least(0.8)),
		(total(.blocked_ns) | at_least(2e9)), some(.comm == "worker-*" and .hops[0].comm == "hog")),
		rest("^pool_"), rest("^consumer$")'
}

@test "offwake names the GIL's holder" {
	trace gil offwake --objects
	assert_jq "$OUT" '.rows | (map(select(.comm == "hog"))[0].tid) as $hog
		| map(select(.object.name == "GIL" and .object.holder and calls("step")))
		| some(.object.holder.tid == $hog and .user_stack[0] == "[waiting for the GIL]")'
}

@test "a threading.Lock leads to its holder's sleep" {
	trace lock why
	assert_jq "$OUT" 'lock_leads_to("_queue_up"; "refresh_cache"), rest("^pool_"), rest("^consumer$")'
}

@test "running samples have Python's frames" {
	trace gil wall
	assert_jq "$OUT" '.rows | map(select(.comm == "hog" and .state == "running"))
		| total(.ns) as $all | map(select(calls("hog") and .complete)) | total(.ns) | at_least($all * 0.95)'
}

@test "threads that were asleep before the trace have their frames and names" {
	trace asleep offwake
	assert_jq "$OUT" '.rows | some(.comm == "consumer" and calls("consume") and .wait_kind == "condition"),
		some(.comm == "Thread-77"),
		(map(select(.wait_kind == "idle").comm) | unique | equals(["pool_0", "pool_1", "pool_2"]))'
}

@test "names stay right through fork and exec, in processes that are soon gone" {
	"$BPFPROF" offwake --format json -o "$OUT" -- "$PYTHON" -B "$SCRIPTS/waits.py" brief 2>"$ERR"
	assert_jq "$OUT" '.rows | map(select(.blocked_ns > 4e7 and .wait_kind == "sleep") | scripts | join(";"))
		| contains(["before_exec;brief;main;<module>", "after_exec;<module>"])'
}

@test "with only CAP_BPF and CAP_PERFMON, as another user" {
	host_only
	workload_start "$PYTHON" -B "$SCRIPTS/waits.py" asleep
	setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps +bpf,+perfmon \
		--ambient-caps +bpf,+perfmon /proc/self/fd/5 offwake -p "$WORKLOAD_PID" --format json 0.3 \
		5<"$BPFPROF" >"$OUT" 2>"$ERR"
	assert_jq "$OUT" '.rows | some(.comm == "consumer" and calls("consume") and .complete)'
}

@test "--runtimes none gives native frames only" {
	workload_start "$PYTHON" -B "$SCRIPTS/waits.py" asleep
	"$BPFPROF" offwake -p "$WORKLOAD_PID" --runtimes None --format json -o "$OUT" 0.1 2>"$ERR"
	assert_jq "$OUT" '(.runtimes | equals(null)), (.rows | every(.runtime == null),
		(map(.comm) | unique | equals($names | rtrimstr("\n") | split("\n") | unique)),
		some(calls("_PyEval_EvalFrameDefault")))' --rawfile names <(cat /proc/"$WORKLOAD_PID"/task/*/comm)
	assert_refused 2 'all' "$BPFPROF" offwake --runtimes ruby
}

@test "a saved report keeps the kinds of frames and waits, and pictures colour scripts apart" {
	trace lock offwake
	"$BPFPROF" report -i "$OUT" --format json -o "$RUN.again"
	assert_jq "$RUN.again" 'def facts: .rows | map([.comm, .user_stack, .runtime, .wait_kind]) | unique;
		facts | equals($saved[0] | facts)' --slurpfile saved "$OUT"
	"$BPFPROF" report -i "$OUT" -o "$RUN.svg"
	assert_contains "$(grep -A2 '<title>refresh_cache' "$RUN.svg")" '#d3b3f2'
}

@test "doctor -p says what it found" {
	workload_start "$PYTHON" -B "$SCRIPTS/waits.py" asleep
	"$BPFPROF" doctor -p "$WORKLOAD_PID" --format json -o "$OUT" 2>"$ERR"
	assert_jq "$OUT" '.rows | (length | equals(1)), (.[0] | (.status | equals("ok")),
		(.reason | test("^CPython \($version).*: 6 of 6 threads have script frames")))' \
		--arg version "$("$PYTHON" -c 'import sys; print("%d.%d" % sys.version_info[:2])')"
}

@test "a version that is not known gets native frames, and one message that names it" {
	host_only
	[[ $PYTHON == /usr/bin/python3 ]] || skip "it changes a copy of Debian's Python"
	"$PYTHON" - "$BATS_TEST_TMPDIR/python3" <<-'EOF'
		import struct, sys
		old, new = (struct.pack("Q", number) for number in (sys.hexversion, 0x031000f0))
		open(sys.argv[1], "wb").write(open("/proc/self/exe", "rb").read().replace(old, new))
	EOF
	chmod +x "$BATS_TEST_TMPDIR/python3"
	PYTHON=$BATS_TEST_TMPDIR/python3 trace asleep offwake
	assert_equal "$(grep -c 'runs CPython 3.16.0 from .*native frames only' "$ERR")" 1
	assert_jq "$OUT" '(.runtimes[0].read | equals(false)), (.rows | every(.runtime == null))'
}
