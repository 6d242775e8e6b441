#!/usr/bin/env bats
# runs-on: host
#
# What why says of waits that have no plain root, and how its text adds up.
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers

load ../lib/common
load ../lib/container

JQ_LIBRARY=roots

setup_file() {
	use_run stuck
	workload_start "$WORKLOADS/why/stuck"
	trace_start why -p "$WORKLOAD_PID" --format json
	workload_run
	workload_end
	trace_wait
}

teardown() {
	stop_started
	[[ -z ${GROUP-} ]] || wait_until rmdir "$GROUP"
}

@test "a blocked write, a lock and a connect are never idle, and a parked pool is" {
	use_run stuck
	assert_jq "$OUT" '(("write_to_pipe", "write_to_socket", "take_lock", "call_listener") as $place
			| named($place; (.rows | blocked_in($place) | total(.blocked_ns) | at_least(3 * 3e8)),
				(.idle | blocked_in($place) | equals([])))),
		(.idle | blocked_in("park") | total(.blocked_ns) | at_least(3 * 3e8))'
}

@test "being killed at exit is no wakeup" {
	"$BPFPROF" why -o "$BATS_TEST_TMPDIR/command.json" -- "$WORKLOADS/why/stuck"
	use_run stuck
	assert_jq "$OUT" '., $command[0] | all_rows
		| blocked_in("write_to_pipe", "write_to_socket", "take_lock", "call_listener", "park")
		| every(.hops == [] and unexplained)' --slurpfile command "$BATS_TEST_TMPDIR/command.json"
}

@test "a wait that is still going on says since when, even if that is before the trace" {
	workload_start "$WORKLOADS/why/stuck"
	local ready=$EPOCHREALTIME
	trace_start why -p "$WORKLOAD_PID" --format json 0.2
	trace_wait
	assert_jq "$OUT" '.rows | blocked_in("take_lock") | every(.cause.name == "still blocked"),
		every(.since | sub("\\.[0-9]+"; "") | fromdate | between($ready - 10; $ready + 1))' \
		--argjson ready "${ready/,/.}"
}

@test "--interval explains a wait that spans reports whole" {
	workload_start "$WORKLOADS/why/convoy" 2 1 500000 250000
	trace_start why -p "$WORKLOAD_PID" --interval 0.1 --format json
	workload_run
	trace_stop
	assert_jq "$OUT" '(length | at_least(4)),
		(map(all_rows[]) | blocked_in("take_lock") | match_ledger($truth[0]))' --slurp
}

asleep() { [[ $(<"/proc/$1/stat") == *') S '* ]]; }

@test "a waker in another pid namespace is beyond the namespace, and is not named" {
	use_run
	mkfifo "$RUN.pipe"
	exec {inward}<>"$RUN.pipe"
	namespace_start
	TRACE_PREFIX=("${IN_NAMESPACE[@]}")
	trace_start why --format json -- sh -c '{ echo reading >&2; read -r line; } <"$0"' "$RUN.pipe"
	wait_for_line "$ERR" reading "$TRACER_PID"
	wait_until asleep "$(pgrep -nf "$RUN.pipe")"
	echo >&"$inward"
	trace_wait
	assert_jq "$OUT" 'all_rows | map(select(.wait_kind == "pipe"))
		| every(.cause | [.kind, .name] == ["none", "beyond the namespace"]),
		every(all(.hops[]; .user_stack == []))'
}

@test "when records are lost the totals stay exact, and the loss is not put down to computing" {
	# Each CPU has a journal of its own.
	local on_one_cpu=(taskset -c "$(ps -o psr= -p $$ | tr -d ' ')")
	use_run flood
	workload_start "${on_one_cpu[@]}" "$WORKLOADS/offwake/rally" 100000 64
	local flood=$WORKLOAD_PID flood_gate=$GATE
	use_run
	workload_start "${on_one_cpu[@]}" "$WORKLOADS/why/convoy" 4 10 10000 0
	trace_start why -p "$flood,$WORKLOAD_PID" --format json
	kill -STOP "$TRACER_PID"
	echo >&"$flood_gate"
	wait_for_line "$BATS_FILE_TMPDIR/flood.log" 'done' "$flood"
	workload_run
	kill -CONT "$TRACER_PID"
	trace_stop
	assert_jq "$OUT" '$truth[0] as $t | .unexplained_ns as $told | all_rows
		| blocked_in("take_lock")
		| (total(.blocked_ns) | within($t.waited_ns; 3)),
		(time_in(.cause.name == "records lost") | between($t.waited_ns / 2; $told)),
		(time_in(.cause.kind == "cpu") | at_most($t.computing_ns + $t.waited_ns * 0.02))'
}

@test "a wait for a CPU names who had it" {
	workload_start "$WORKLOADS/why/rivals"
	trace_start why -p "$WORKLOAD_PID" --no-inherit --format json
	workload_run
	trace_stop
	assert_jq "$OUT" '$truth[0] as $t | .rows | map(select(own_queueing))
		| (total(.blocked_ns) | within($t.queued_ns; 5)), every(.cause.name == "CPU queue"),
		(largest(true).cause.by | (map(-.ns) | equals(sort)),
			some([.comm, .pid, .cgroup] == ["hog", $t.hog, $cgroup])),
		(map(.cause.by[] | select(.pid == $t.hog)) | total(.ns)
			| within_points(10; $t.hog_ran_ns; $t.queued_ns))' \
		--arg cgroup "$(sed -n 's/^0:://p' /proc/self/cgroup)"
}

@test "a thread that is busy rather than waiting gets a pointer to wall" {
	cd "$BATS_TEST_TMPDIR"
	chrt -f 1 true || skip "needs a real-time priority, to be sure of a CPU"
	"$BPFPROF" why -o busy.txt -- chrt -f 1 "$WORKLOADS/why/step" busy compute 400
	"$BPFPROF" why -o waiting.txt -- "$WORKLOADS/why/step" waiting sleep 300
	assert_contains "$(<busy.txt)" 'bpfprof wall'
	refute_contains "$(<waiting.txt)" 'bpfprof wall'
}

@test "the rows and the remainder of the text add up to its headline" {
	use_run
	"$BPFPROF" why --top 2 -o "$OUT" --format text -- "$WORKLOADS/why/convoy" 8 6 >/dev/null
	assert_jq "$OUT" 'split("Probably only")[0] | "([0-9.]+ [mun]?s)" as $time
		| durations("waited \($time)")[0] as $headline
		| durations("\n *[0-9]+\\. [^\n]*?(?:waited|slept) \($time) \\(") as $rows
		| durations("\n {4}\($time) ") as $rest
		| ($rows | length | equals(2)), ($rest | length | at_least(1)),
		($rows + $rest | add | within($headline; 1.5)),
		([scan("\n *[0-9]+\\. [^\n]*?s \\(([0-9.]+)%\\)")[0] | tonumber] | [., $rows] | transpose
			| every(.[0] - .[1] * 100 / $headline | fabs <= 1.5))' --raw-input --slurp
}

@test "--cgroup keeps its target's stacks, and takes none of a busy neighbour" {
	GROUP=$(findmnt -n -t cgroup2 -o TARGET | head -1)/bpfprof-test-$$
	mkdir "$GROUP"
	in_group() { (echo "$BASHPID" >"$GROUP/cgroup.procs" && exec "$@"); }
	cd "$BATS_TEST_TMPDIR"
	trace_start why --cgroup "$GROUP" --stack-storage-size 512 --format json
	# This shell starts all three, so each is within two wakeups of the others.
	in_group "$WORKLOADS/why/step" before sleep 10
	"$WORKLOADS/offwake/paths" 2000 >/dev/null
	in_group "$WORKLOADS/why/step" after sleep 200
	trace_stop
	assert_jq "$OUT" '(.losses | [.stack_store_full, .row_table_full] | every(. // 0 == 0)),
		(all_rows | (blocked_in("fetch") | time_in(.comm == "after") | at_least(1.9e8)),
			every(all(., .hops[]; .comm != "paths")))'
}
