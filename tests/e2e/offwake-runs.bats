#!/usr/bin/env bats
# runs-on: host
#
# How a run starts and ends, what it does when tables fill up, and input that is wrong or hostile.
# shellcheck disable=SC2016,SC2034

load ../lib/common
load ../lib/offwake

# The one long wait goes on beside the other tests.
setup_file() {
	use_run long
	: >"$ERR"
	background "$BPFPROF" offwake -o "$OUT" --format json -- "$PROGRAMS/edges" 5000 \
		</dev/null >"$TRUTH" 2>"$ERR"
}

setup() {
	use_run
	cd "$BATS_TEST_TMPDIR" || return
}

@test "SIGINT and SIGTERM each end the trace with a report" {
	local signal
	for signal in INT TERM; do
		workload_start "$PROGRAMS/sleeper" 1
		trace_start offwake --format json -p "$WORKLOAD_PID"
		workload_run
		trace_stop "$signal"
		judge
		assert_verdicts sleeper/sleep
		workload_end
	done
}

@test "the trace ends with a report when its target exits" {
	workload_start "$PROGRAMS/sleeper" 1
	trace_start offwake --format json -p "$WORKLOAD_PID"
	workload_run
	workload_end
	trace_wait
	judge
	assert_verdicts sleeper/sleep
}

@test "-D, --duration and a positional duration end the trace" {
	local duration began
	workload_start "$PROGRAMS/sleeper"
	for duration in '-D 0.5' --duration=0.5 0.5; do
		began=${EPOCHREALTIME/./}
		# shellcheck disable=SC2086
		trace_start offwake --format json -p "$WORKLOAD_PID" $duration
		trace_wait
		assert_jq "$OUT" '.duration_ns as $duration | ($duration | between(5e8; $us * 1000)),
			(.rows | total(off_ns) | within($duration; 3))' \
			--argjson us $((${EPOCHREALTIME/./} - began))
	done
}

@test "signalled while it runs a command, it reports and leaves no command behind" {
	mkfifo gate
	exec {GATE}<>gate
	trace_start offwake --format json -- sh -c 'echo $$ >pid; WORKLOAD_GATE=1 exec "$0" <gate' \
		"$PROGRAMS/sleeper"
	wait_for_line "$ERR" ready "$TRACER_PID"
	kill -TERM "$TRACER_PID"
	wait_until gone "$TRACER_PID"
	assert_jq "$OUT" '.rows | some(.pid == $pid)' --argjson pid "$(<pid)"
	PATIENCE=10 wait_until test ! -e "/proc/$(<pid)/exe"
}

@test "a command's failure is passed on after the report" {
	run -7 --separate-stderr "$BPFPROF" offwake -f -- sh -c 'sleep 0.1; exit 7'
	assert_matches "$output" 'sleep;.*nanosleep.*;--;.* [0-9]+'
	run -139 --separate-stderr "$BPFPROF" offwake -f -- sh -c 'ulimit -c 0; kill -SEGV $$'
}

@test "a stopped thread is counted, in state T" {
	workload_start "$PROGRAMS/sleeper"
	kill -STOP "$WORKLOAD_PID"
	wait_until grep -q '^State:.T' "/proc/$WORKLOAD_PID/status"
	"$BPFPROF" offwake --format json -p "$WORKLOAD_PID" -D 0.3 >"$OUT"
	assert_jq "$OUT" '.duration_ns as $duration | .rows | map(select(.state == "T"))
		| every(.user_stack | fits("...;main;<root>")), (total(off_ns) | within($duration; 3))'
}

@test "a new thread's first wait for a CPU is counted, and has no user stack" {
	profile_command -- "$PROGRAMS/medley"
	assert_jq "$OUT" '.rows as $rows | $truth[] | select(.scene | IN("brief", "child")) as $claim
		| $rows | map(select(.tid == $claim.tid and .kernel_stack == ["[new thread]"]))
		| every(.count == 1 and .user_stack == [] and .blocked_ns == 0)'
}

@test "two traced programs that wake each other keep their own pids and names" {
	mkfifo to-ping to-pong
	cast "$PROGRAMS/ping" to-ping to-pong
	cast "$PROGRAMS/pong" to-pong to-ping
	profile_cast
	assert_verdicts {ping,pong}/other_program
}

@test "--cgroup refuses a path that is no cgroup" {
	assert_refused 1 "$PWD/none" "$BPFPROF" offwake --cgroup "$PWD/none"
}

@test "--unwind copy gives the same stacks from the loader" {
	cast "$PROGRAMS/stacks"
	cast "$PROGRAMS/lifecycle"
	profile_cast --unwind copy
	assert_verdicts report/sound 'lifecycle/*' 'twin-*' \
		stacks/{plain,twins,alloca,realigned,deep,callback,leaf,noreturn,jit,vfork,'dead_end*'} \
		stacks/signal{,_nested,_trap}
	# A copy is bounded, so these may be cut short, but then they say so.
	assert_jq "$OUT" '.rows | map(through("doze") | select(.comm == "huge").user_stack)
		| every(fits("...;doze;huge_frame;play;<root>") or fits("...;doze;huge_frame;[truncated]"))'
}

@test "--unwind fp follows frame pointers, and marks the stacks that have none" {
	cast "$PROGRAMS/go"
	cast "$PROGRAMS/stacks-O0"
	cast "$PROGRAMS/sleeper"
	profile_cast --unwind fp
	assert_verdicts report/sound
	assert_jq "$OUT" '.rows | map(select(.kernel_stack | any(contains("nanosleep"))))
		| (map(through("main.night")) | every(.user_stack
			| fits("<any>;main.(*bed).doze;main.night;main.main;runtime.main;<any>"))),
		(map(select(.comm == "leaf")) | every(.complete | not), some(.user_stack | index(["play"]) != null)),
		(map(select(.comm == "sleeper")) | every(.complete | not))'
}

@test "the caches agree with walks that use none, through exec, dlclose and many switches" {
	cast "$PROGRAMS/rally" 20000 64
	cast "$PROGRAMS/stacks"
	cast "$PROGRAMS/lifecycle"
	MORE_VERDICTS='self_check_verdicts($truth)' profile_cast --self-check
	assert_verdicts rally/{self_check,switches}
}

@test "a child of vfork that has given its stack back does not get its parent's frames" {
	"$BPFPROF" offwake -o "$OUT" --format json --self-check -- "$PROGRAMS/borrowers" >"$TRUTH"
	assert_jq "$OUT" 'caches_agree(100), (.rows | map(select(.pid != $truth[0].parent))
		| every(.user_stack | all(test("^fan_|^reap$") | not)),
		(map(select(.state == "D" and any(.kernel_stack[]; test("^exit_mm|^exec_mmap"))))
			| every(.user_stack | equals([]))))'
}

@test "thousands of call paths fit by default" {
	profile_command -- "$PROGRAMS/paths" 3000
	assert_verdicts paths/paths
	assert_jq "$OUT" '(own_losses | equals({})),
		([.rows[] | select(.state == "S") | through("doze").user_stack] | unique | length
			| within($truth[0].count; 1))'
}

@test "a full table keeps the time, counts the loss and names the option to raise" {
	profile_command --stack-storage-size 16 -- "$PROGRAMS/paths" 3000
	assert_contains "$(<"$ERR")" --stack-storage-size
	assert_jq "$OUT" '$truth[0] as $claim | .duration_ns as $duration
		| (.losses | map(.) | every(. > 0), (add | at_least($claim.count - 32))),
		(.rows | some(.comm == "[overflow]" or .user_stack == ["[lost]"]),
			(total(.count) | at_least($claim.count)),
			(total(off_ns) | between($claim.least_ns * 0.97; $duration)))'
}

@test "--strict exits 4 after a loss, and still reports" {
	workload_start "$PROGRAMS/sleeper"
	"$BPFPROF" offwake --strict -p "$WORKLOAD_PID" -D 0.1
	run -4 "$BPFPROF" offwake --strict --stack-storage-size 16 -o out.json -- "$PROGRAMS/paths" 300
	assert_jq out.json '.losses != {}, .rows != []'
}

@test "-v tells the memory of the maps, as the kernel counts it" {
	local told held
	workload_start "$PROGRAMS/sleeper"
	trace_start offwake -v -p "$WORKLOAD_PID"
	held=$(awk 'FNR == 1 { map = 0 } /^map_type/ { map = 1 } map && /^memlock/ { bytes = $2 }
		map && /^map_id/ { of[$2] = bytes } END { for (id in of) sum += of[id]; print sum }' \
		"/proc/$TRACER_PID"/fdinfo/*)
	trace_stop
	told=$(awk '/maps.* [0-9]+ bytes$/ { sum += $(NF - 1) } END { print sum + 0 }' "$ERR")
	assert_within "$told" "$held" 10
}

@test "-o takes the format from the extension, and --format overrides it" {
	workload_start "$PROGRAMS/sleeper"
	local trace=("$BPFPROF" offwake -p "$WORKLOAD_PID" -D 0.1)
	assert_equal "$("${trace[@]}" -o a.json && "${trace[@]}" -o a.folded &&
		"${trace[@]}" -o a.txt && "${trace[@]}" -o b.txt --format json)" ''
	assert_jq a.json '.command == "offwake"'
	assert_jq b.txt '.command == "offwake"'
	assert_matches "$(<a.folded)" '^sleeper;_start;.* [0-9]+$'
	assert_contains "$(<a.txt)" longest
}

@test "-o leaves the old file, and nothing else, until the report is whole" {
	mkdir dir
	echo old >dir/out.json
	workload_start "$PROGRAMS/sleeper"
	trace_start offwake -p "$WORKLOAD_PID" -o dir/out.json
	trace_stop KILL 137
	assert_equal "$(ls -A dir) $(<dir/out.json)" 'out.json old'

	trace_start offwake -p "$WORKLOAD_PID" -o dir/out.json
	trace_stop
	assert_equal "$(ls -A dir)" out.json
	assert_jq dir/out.json '.rows != []'
}

@test "a full disk fails the run, and leaves no part of a file" {
	mkdir small
	run -1 --separate-stderr unshare --mount sh -c 'mount -t tmpfs -o size=4k none small
		"$0" offwake -o small/out.json -- "$1" 100 >/dev/null
		status=$?; ls -A small; exit $status' "$BPFPROF" "$PROGRAMS/paths"
	assert_equal "$output" ''
	assert_contains "${stderr-}" 'No space left'
	run -1 sh -c '"$0" offwake -- true >/dev/full' "$BPFPROF"
	assert_contains "$output" 'No space left'
}

@test "text groups threads of one name that wait alike" {
	"$BPFPROF" offwake -o text -- sh -c '"$0" & "$0"; wait' "$PROGRAMS/sleeper"
	assert_contains "$(grep -B2 -m1 '> doze' text)" 'sleeper  2 threads in 2 processes'
}

on_terminal() { # OPTION...
	TERM=xterm script -qec "$(printf '%q ' "$BPFPROF" offwake "$@")" /dev/null </dev/null
}

@test "a terminal gets colour unless NO_COLOR is set" {
	local colour=$'\e\\[[0-9;]*m'
	workload_start "$PROGRAMS/sleeper"
	assert_matches "$(NO_COLOR='' on_terminal -p "$WORKLOAD_PID" -D 0.1)" "$colour"
	NO_COLOR=1 on_terminal -p "$WORKLOAD_PID" -D 0.1 >plain
	assert_contains "$(<plain)" longest
	run -1 grep "$colour" plain
}

@test "hostile names survive every format, and never reach a terminal raw" {
	local format pids=()
	workload_start "$PROGRAMS/hostile"
	for format in text folded json; do
		trace_start offwake -p "$WORKLOAD_PID" --format "$format" -o "$format" --top 1000
		pids+=("$TRACER_PID")
	done
	workload_run
	for TRACER_PID in "${pids[@]}"; do trace_stop; done

	for format in text folded json; do
		iconv -f UTF-8 -t UTF-8 "$format" >/dev/null
		LC_ALL=C run -1 grep -aP '[\x00-\x09\x0b-\x1f\x7f]|\xc2[\x80-\x9f]' "$format"
	done
	assert_contains "$(<text)" '\x1b]0;title\x07'
	assert_contains "$(<text)" '€ ok'

	OUT=json judge
	assert_verdicts hostile/named
	assert_jq json '[.rows[] | through("named") | select(.state == "S").comm] | unique
		| (length | equals(11)),
		(["a;b;c", "ends in 123", "€ ok", "--", "", "\\xc0\\xaf\\xff", "half \\xe2\\x82"] - .
			| equals([]))'

	# Each sleep is one line, with its own first frame, as many frames as the others, and one --.
	run -1 grep -Ev '^[^;]+(;[^;]+)*;--(;[^;]+)+ [0-9]+$' folded
	run -1 grep -E '(^|;)--;(.*;)?--[; ]' folded
	grep ';doze;.*nanosleep' folded | sed 's/;doze;.*//' | sort -u >sleeps
	assert_equal "$(cut -d';' -f1 sleeps | sort -u | wc -l)" 11
	assert_equal "$(tr -dc ';\n' <sleeps | sort -u | wc -l)" 1
}

# The run is refused with one line, before the command starts.
refused() { # STATUS PART OPTION...
	assert_refused "$1" "$2" "$BPFPROF" offwake "${@:3}" -- touch started
	[[ ! -e started ]]
}

@test "a malformed or contradictory option is bad usage" {
	local option value
	for option in -p -t -D --interval -m -M --state --top --stack-storage-size --unwind --format; do
		for value in 12x -5 '' 99999999999999999999999; do
			refused 2 "'$value'" "$option" "$value"
		done
	done
	refused 2 "'1,,2'" -p 1,,2
	refused 2 "'0'" -D 0
	refused 2 "'nan'" -D nan
	refused 2 "'0'" --stack-storage-size 0
	refused 2 --nonsense --nonsense
	refused 2 -k -u -k
	refused 2 -K -U -K
	refused 2 -M -m 10 -M 5
	refused 2 --comm --comm a-name-too-long-for-the-kernel
}

@test "a missing target, directory or command fails with one line" {
	local beyond
	beyond=$(($(</proc/sys/kernel/pid_max) - 1))
	while [[ -e /proc/$beyond ]]; do beyond=$((beyond - 1)); done
	assert_refused 1 "$beyond" "$BPFPROF" offwake -p "$beyond"
	assert_refused 1 "$beyond" "$BPFPROF" offwake -p "$$,$beyond"
	assert_refused 1 "$beyond" "$BPFPROF" offwake -t "$beyond"
	assert_refused 1 no-such-command "$BPFPROF" offwake -- no-such-command
	refused 1 none/out.json -o none/out.json
	refused 1 "$PWD" -o "$PWD"
	refused 2 none --debug-dir none
	refused 2 none --symfs none
}

@test "without privileges it names them, and starts nothing" {
	assert_refused 3 CAP_PERFMON setpriv --bounding-set=-all --inh-caps=-all \
		"$BPFPROF" offwake -- touch started
	[[ ! -e started ]]
}

@test "a wait of 5 s does not wrap at 2^32 ns" {
	use_run long
	wait_until test -e "$OUT"
	judge
	assert_verdicts edges/middle
	assert_jq "$OUT" '[.rows[] | through("doze").max_ns] | max | at_least(485e7)'
}

@test "a stack is not taken for an earlier one whose return addresses still lie there" {
	use_run
	"$BPFPROF" offwake -o "$OUT" --format json --self-check -- "$PROGRAMS/lookalikes" >"$TRUTH"
	assert_jq "$OUT" 'caches_agree(1000), (.rows | map(select(.state != "R")) | ("by_left", "by_right") as $path
		| map(select(any(.user_stack[]; . == $path))) | total(.count) | equals($truth[0][$path]))'
}
