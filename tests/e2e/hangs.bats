#!/usr/bin/env bats
# runs-on: host amd64-6.1
# also-on: amd64-6.12 arm64-6.1 arm64-6.12
#
# Locks with their holders, hung programs and deadlocks.
# shellcheck disable=SC2016,SC2034

load ../lib/common
load ../lib/container

JQ_LIBRARY=hangs

setup() { DIRECTORY=$(realpath "$BATS_TEST_TMPDIR"); }

hang() { workload_start "$WORKLOADS/hangs/hung" "$DIRECTORY" "$@"; }
told() { jq -r --arg comm "$1" "select(.comm == \$comm) | .$2" "$TRUTH"; }

@test "a program that hung before the trace: each holder, chain and deadlock" {
	hang
	trace_start why -p "$WORKLOAD_PID" --format json --strict 0.1
	trace_wait 4
	assert_jq "$OUT" 'all_scenes($truth)'
}

@test "the same for one that hangs during the trace" {
	HANG_LATE=1 hang
	trace_start why -p "$WORKLOAD_PID" --format json
	workload_run
	trace_stop
	assert_jq "$OUT" 'all_scenes($truth)'
}

@test "CAP_BPF and CAP_PERFMON are enough for holders, paths and deadlocks" {
	host_only
	publish
	hang file_locks full_pipe
	TRACE_PREFIX=("${WITH_BOTH[@]}")
	trace_start why -p "$WORKLOAD_PID" --format json 0.1
	trace_wait
	rm -r "$PUBLIC"
	assert_jq "$OUT" 'objects_as_told($truth),
		(cycles | equals([["filler", "reaper"], ["flock", "ofd", "posix"]]))'
}

@test "offwake has the holders from the start of each wait, by our ids for a container's threads" {
	local outer
	host_only
	HANG_LATE=1 workload_start unshare --pid --mount-proc --kill-child \
		"$WORKLOADS/hangs/hung" "$DIRECTORY" crossed chain file_locks
	trace_start offwake --objects -p "$WORKLOAD_PID" --format json
	workload_run
	trace_stop
	outer=$(jq '[.rows[] | select(.comm == "ba")][0].tid' "$OUT")
	assert_equal "$(awk '/^NSpid/ { print $NF }' "/proc/$outer/status")" "$(told ba tid)"
	assert_jq "$OUT" '.rows as $rows | $truth[] | select(.holder != null) | . as $told
		| ($rows | map(select(.comm == $told.holder))[0].tid) as $tid
		| $rows | some(.comm == $told.comm and .object.name == $told.object
			and .object.holder.tid == $tid)'
}

@test "holders agree with gdb and lslocks" {
	local owner locks
	host_only
	hang crossed file_locks
	trace_start why -p "$WORKLOAD_PID" --format json 0.1
	trace_wait
	owner=$(gdb -nx -batch -p "$(told ab pid)" -ex 'printf "owner %d\n", second_lock.__data.__owner' \
		2>/dev/null | sed -n 's/^owner //p')
	locks=$(lslocks --json --notruncate -o PID,MODE,PATH,TYPE)
	assert_jq "$OUT" '(row_of("ab").object.holder.tid | equals($owner)),
		((row_of("flock"), row_of("ofd")).object as $object | $locks.locks
			| some(.path == $object.name and .mode == "WRITE" and .pid == $object.holder.pid))' \
		--argjson owner "$owner" --argjson locks "$locks"
}

@test "a wait has its whole length, and holders that are no targets have their stacks" {
	host_only
	hang chain
	trace_start why -t "$(told reader tid)" --format json 0.1
	trace_wait
	# It began after the workload's own time, and at least 0.4 s before the trace.
	assert_jq "$OUT" '(.start_ns + .duration_ns - ($truth[] | select(.comm == "reader").at_ns)) as $most
		| .duration_ns as $traced | .rows[0]
		| (.waiting_ns | between($traced + 3.5e8; $most + 5e7)),
		(.hops | map(.comm) | equals(["writer", "inheritor", "sleeper"])),
		(.hops[0].user_stack | some(. == "write_table")),
		(.sentence | test("^reader has been waiting [0-9.]+ m?s in read_table for table_lock, held by writer"))'
}

@test "a deadlock comes first in the text and the page, and is in each report of an interval" {
	host_only
	hang crossed
	run -0 --separate-stderr "$BPFPROF" why -p "$(told ab pid)" 0.1
	assert_matches "${lines[1]}" '^Deadlock for .*: 2 threads wait for each other\.$'
	assert_contains "$output" "in take for second_lock, held by ba (pid $(told ba pid), tid $(told ba tid))."
	run -0 --separate-stderr "$BPFPROF" why -p "$(told ab pid)" --format html 0.1
	assert_matches "$output" $'<main>\n<section class="deadlock">.*second_then_first.*id="picture"'
	trace_start why -p "$(told ab pid)" --format json --interval 0.1
	wait_until test -s "$OUT"
	trace_stop
	assert_jq "$OUT" '(cycles | equals([["ab", "ba"]])), (chain_of("ba") | equals(["ab", "deadlock"]))'
}

reports_reach() { (($(wc -l <"$OUT") >= $1)); }

@test "a convoy and locks that are passed to and fro are never a deadlock" {
	host_only
	workload_start "$WORKLOADS/hangs/busy"
	trace_start why -p "$WORKLOAD_PID" --format json --interval 0.1
	wait_until reports_reach 10
	trace_stop
	assert_jq "$OUT" '(map(.deadlocks[]) | equals([])), (map(.rows[].object.name)
		| some(. == "hot_lock"), some(. == "relay_locks"))' --slurp
}

@test "the reader of a pipe has the process at the other end" {
	host_only
	use_run
	background bash -c 'exec cat >/dev/null < <(while sleep 0.05; do echo; done)'
	trace_start offwake --objects -p $! --format json --interval 0.1
	wait_until grep -q '"kind": "pipe", "name": "pipe:\[[0-9]*\]", "holder": {' "$OUT"
	trace_stop
	assert_jq "$OUT" 'map(.rows[] | select(.comm == "cat" and .object.holder != null))
		| every(.object.holder.comm == "bash" and .object.holder.pid == .waker.pid)' --slurp
}
