#!/usr/bin/env bats
# runs-on: host
#
# Each fault ends in a right report, a counted loss or a clear error.
# shellcheck disable=SC2016,SC2034

load ../lib/common
load ../lib/offwake

STOPPED_SECONDS=10

# Starts one of the tracers that are stopped. Its report appears, in $OUT, only if it succeeds.
start_to_stop() { # NAME ARGUMENT...
	use_run "$1"
	: >"$ERR"
	background "$BPFPROF" "${@:2}" -o "$OUT" --format json </dev/null >/dev/null 2>"$ERR"
	STOPPED[$1]=$!
}

# Six tracers are stopped while their targets work, and stay so during the other tests.
setup_file() {
	local -A STOPPED
	local name
	use_run rally
	cast "$PROGRAMS/rally" 8192 4096
	start_to_stop flooded wall -p "${CAST_PIDS[0]}"
	use_run target
	workload_start "$PROGRAMS/paths" 1000
	start_to_stop offwake offwake -p "$WORKLOAD_PID"
	start_to_stop why why -p "$WORKLOAD_PID" --stack-storage-size 16
	start_to_stop wall wall -p "$WORKLOAD_PID" --stack-storage-size 16 --interval 1
	start_to_stop stat stat -p "$WORKLOAD_PID" --per-thread -e context-switches
	start_to_stop kwork kwork timehist --type irq --buffer-size 4
	for name in "${!STOPPED[@]}"; do
		wait_for_line "$BATS_FILE_TMPDIR/$name.err" Tracing "${STOPPED[$name]}"
	done
	kill -STOP "${STOPPED[@]}"
	export STOPPED_PIDS=${STOPPED[*]} STOPPED_AT=$EPOCHSECONDS
	use_run target
	workload_run
	use_run rally
	run_cast
}

setup() {
	use_run
	cd "$BATS_TEST_TMPDIR" || return
}

has_pidfd() { grep -qs '^Pid:' "/proc/$1"/fdinfo/*; }

# Stops bpfprof once it has found its targets. As a rule that is before it has attached.
trace_hold() { # ARGUMENT...
	: >"$ERR"
	background "$BPFPROF" "$@" --format json </dev/null >"$OUT" 2>"$ERR"
	TRACER_PID=$!
	wait_until has_pidfd "$TRACER_PID"
	kill -STOP "$TRACER_PID"
}

trace_release() {
	kill -CONT "$TRACER_PID"
	wait_for_line "$ERR" Tracing "$TRACER_PID"
}

kill_and_reap() {
	kill -KILL "$1"
	wait "$1" 2>/dev/null || true
}

@test "a target that is killed during the attach ends the trace with a report" {
	local command
	for command in wall 'stat -e task-clock' 'stat -e task-clock --per-thread'; do
		workload_start "$PROGRAMS/sleeper"
		# shellcheck disable=SC2086
		trace_hold $command -p "$WORKLOAD_PID"
		kill_and_reap "$WORKLOAD_PID"
		trace_release
		trace_wait
		assert_jq "$OUT" '.schema == 1'
	done
}

@test "a target that execs during the attach has the new program's stacks" {
	workload_start sh -c 'echo ready >&2; read -r _; exec "$0" 1 2>>"$1"' "$PROGRAMS/sleeper" "$RUN.log"
	trace_hold offwake -p "$WORKLOAD_PID"
	workload_go
	trace_release
	workload_run
	trace_stop
	judge
	assert_verdicts report/sound sleeper/sleep
}

@test "a process that gets a dead target's pid is not traced, during the attach or later" {
	local early late
	cp "$(command -v sleep)" stranger
	background sleep 1000
	early=$!
	background sleep 1000
	late=$!
	workload_start "$PROGRAMS/sleeper" 1
	trace_hold offwake -p "$WORKLOAD_PID,$early,$late"
	kill_and_reap "$early"
	background "$WORKLOADS/faults/with-pid" "$early" ./stranger 1000
	wait_until grep -qs stranger "/proc/$early/comm"
	trace_release
	kill_and_reap "$late"
	"$WORKLOADS/faults/with-pid" "$late" ./stranger 0.05
	workload_run
	trace_stop
	assert_jq "$OUT" '.rows | map(.comm) | some(. == "sleeper"), every(. != "stranger")'
}

@test "a full table of unwind rules is counted, and stacks stay whole" {
	cast "$WORKLOADS/faults/many-rules" 1
	profile_cast
	assert_verdicts '*/sleep'
	assert_jq "$OUT" '.losses.unwind_tables_full | at_least(1)'
}

@test "descendants a hundred generations down are traced" {
	local counter
	# Each waits for the next, and the last becomes the workload.
	workload_start bash -c 'down() { if (($1)); then (down $(($1 - 1))); :; else exec "$0" 1; fi; }
		down 100' "$PROGRAMS/sleeper"
	trace_start stat -e context-switches -p "$WORKLOAD_PID" --format json -o counts
	counter=$TRACER_PID
	trace_start offwake -p "$WORKLOAD_PID" --format json
	workload_run
	trace_stop
	TRACER_PID=$counter trace_stop
	workload_end
	assert_jq "$OUT" '.rows | some(.comm == "sleeper"), (map(.pid) | unique | length | equals(101))'
	assert_jq counts '.rows[0].count | at_least(1)'
}

own_libc() { # DIRECTORY
	mkdir "$1"
	cp "$(ldd "$PROGRAMS/sleeper" | awk '/libc\.so/ { print $3 }')" "$1"
	cast env LD_LIBRARY_PATH="$PWD/$1" "$PROGRAMS/sleeper" 1
}

@test "a mapped file that is truncated costs its own names, and is counted" {
	own_libc before
	own_libc during
	truncate -s 1000 before/libc.so.6
	trace_start offwake --format json -p "$(cast_pids)"
	truncate -s 1000 during/libc.so.6
	trace_stop
	assert_jq "$OUT" '(.losses.damaged_files | equals(2)), (.duration_ns as $duration | .rows
		| (total(off_ns) | within(2 * $duration; 3)),
		every(.user_stack[0] | . == "read" or startswith("libc.so.6+")), some(.user_stack | index(["main"]) != null))'
}

@test "a mapped file that is replaced by a FIFO is not opened, and stacks stay whole" {
	# Without these, /proc/PID/map_files is closed, and the path is all that is left.
	local TRACE_PREFIX=(setpriv --bounding-set '-sys_admin,-checkpoint_restore')
	own_libc lib
	rm lib/libc.so.6
	mkfifo lib/libc.so.6
	profile_cast
	assert_verdicts sleeper/sleep
	assert_jq "$OUT" '.losses.unreadable_files | equals(1)'
}

@test "a closed stdout, a reader that is gone and a full disk each fail the run with one error" {
	local command
	workload_start "$PROGRAMS/sleeper"
	for command in "wall -p $WORKLOAD_PID --interval 0.05" 'kwork timehist' \
		'stat -a -e cpu-clock --interval 0.05'; do
		# These would run for ever.
		run -1 timeout "$PATIENCE" bash -o pipefail -c '$0 $1 | true' "$BPFPROF" "$command"
		assert_equal "$(grep -c 'cannot write standard output: Broken pipe' <<<"$output")" 1
	done
	for command in "why -p $WORKLOAD_PID -D 0.05" "report -i $REPO/tests/data/views/waits.json"; do
		run -1 sh -c '$0 $1 >&-' "$BPFPROF" "$command"
		assert_contains "$output" 'cannot write standard output'
	done
	for command in 'kwork -D 0.05' 'stat -e task-clock -- true' \
		"report -i $REPO/tests/data/views/waits.json --format pprof"; do
		run -1 sh -c '$0 $1 >/dev/full' "$BPFPROF" "$command"
		assert_equal "$(grep -c 'No space left' <<<"$output")" 1
	done
}

@test "too few descriptors to start are named, and the kernel is not blamed" {
	local command limit
	for command in offwake kwork throttle 'stat --per-thread -e task-clock'; do
		for limit in 10 16 24 64 128; do
			# shellcheck disable=SC2086
			assert_refused 1 'raise ulimit' prlimit --nofile="$limit" "$BPFPROF" $command -D 0.01
		done
	done
}

@test "more mapped files than descriptors are a counted loss, and the report still comes" {
	mkdir many
	tee many/{1..200} <"$PROGRAMS/sleeper" >/dev/null
	chmod +x many/*
	prlimit --nofile=150 "$BPFPROF" offwake -o "$OUT" --format json -- \
		sh -c 'for program in many/*; do $program 1 10 || exit; done' >/dev/null 2>"$ERR"
	assert_jq "$OUT" '(.losses.too_many_open_files | at_least(1)),
		([.rows[].comm | tonumber?] | unique | length | equals(200))'
	assert_equal "$(grep -c 'ulimit' "$ERR")" 1
}

stopped_long_enough() { ((EPOCHSECONDS - STOPPED_AT > STOPPED_SECONDS)); }

use_stopped() { # NAME
	use_run "$1"
	cp "$BATS_FILE_TMPDIR/target.truth" "$TRUTH"
	[[ -e $OUT ]] || fail "$1 made no report:" "$(<"$ERR")"
}

@test "six tracers at once, stopped for 10 s, have the right answer or count what they lost" {
	local pid
	wait_until stopped_long_enough
	for pid in $STOPPED_PIDS; do
		kill -CONT "$pid"
		kill -INT "$pid"
	done
	for pid in $STOPPED_PIDS; do wait_until gone "$pid"; done

	use_stopped offwake
	judge
	assert_verdicts report/sound paths/paths
	use_stopped flooded
	assert_jq "$OUT" '.duration_ns as $duration | .rows | map(select(.tid == .pid))
		| total(.ns) | within($duration; 1)'
	# With more CPUs the ring buffer holds all those stacks.
	(($(nproc --all) > 8)) || assert_jq "$OUT" '.losses.ring_buffer_full | at_least(1)'
	use_stopped why
	assert_jq "$OUT" '(.losses.stack_store_full | at_least(1)),
		(.duration_ns as $duration | .rows | total(.blocked_ns)
			| between(($duration - $truth[0].ns) * 0.97; $duration))'
	use_stopped wall
	assert_jq "$OUT" '(total(.losses.stack_store_full) | at_least(1)),
		(map(.duration_ns) | max | at_least(1e10)),
		(.[] | .duration_ns as $duration | .rows | total(.ns) | within($duration; 1))' --slurp
	use_stopped stat
	assert_jq "$OUT" '(own_losses | equals({})), (.rows[0].count | at_least($truth[0].count * 0.97))'
	use_stopped kwork
	assert_jq "$OUT" '(.[-1] | .losses.ring_full | at_least(1)),
		(length - 1 + .[-1].losses.ring_full) as $seen | .[-1].rows | total(.count) | within($seen; 5)' \
		--slurp
}
