# shellcheck shell=bash
# shellcheck disable=SC2034 # the variables set here are for the tests
#
# What every end-to-end test needs. A test file starts with `load ../lib/common`, and goes:
#
#	workload_start "$WORKLOADS/sleeper"		# held at its gate; sets WORKLOAD_PID
#	trace_start offwake -p "$WORKLOAD_PID" --format json
#	workload_run					# opens the gate and waits for the work
#	trace_stop
#	assert_jq "$OUT" '.rows | map(.count) | add | within($truth[0].count; 3)'
#
# All of it works in setup_file too, so that one traced run can serve many tests. In an emulated
# guest every process is slow to start: give jq several checks at once, separated by commas.

bats_require_minimum_version 1.5.0

TESTS_LIB=${BASH_SOURCE[0]%/*}
REPO=$TESTS_LIB/../..
: "${BPFPROF:=$REPO/build/bpfprof}" "${WORKLOADS:=$REPO/build/tests/workloads}"
: "${TEST_PLACE:=host}" "${BPFPROF_SHARED:=$REPO/../shared}"
: "${PATIENCE:=120}" # seconds before a wait for an event gives up

unset DEBUGINFOD_URLS # no test may ask a server that it did not start

STARTED=()

# A file that defines its own teardown or teardown_file calls stop_started from it.
teardown() { stop_started; }
teardown_file() { stop_started; }

fail() { # MESSAGE...
	printf '%s\n' "$@" >&2
	return 1
}

in_guest() { [[ $TEST_PLACE != host ]]; }
host_only() { [[ $TEST_PLACE == host ]] || skip "the same on every kernel"; }
guest_only() { in_guest || skip "${1:-needs a machine of its own}"; }

# /proc/stat counts in hundredths of a second, whatever the kernel's own tick is.
TICK_NS=10000000
all_cpus_ns() { awk "\$1 == \"cpu\" { printf \"%.0f\", ($1) * $TICK_NS }" /proc/stat; } # AWK_SUM
# shellcheck disable=SC2016 # awk has the variable
stolen_ns() { all_cpus_ns '$9'; }

# Names the files of a run: bpfprof's stdout (OUT) and stderr (ERR), and the workload's stdout
# (TRUTH). Without NAME they are the test's own; with it, all tests of the file can reach them.
# shellcheck disable=SC2120
use_run() { # [NAME]
	RUN=${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/run
	(($# == 0)) || RUN=$BATS_FILE_TMPDIR/$1
	OUT=$RUN.out ERR=$RUN.err TRUTH=$RUN.truth
}

# Processes

# Starts COMMAND in the background, to be killed when the test ends; $! is its pid. It keeps the
# caller's redirections, and hears SIGINT, which the shell would have it ignore.
background() { # COMMAND...
	env --default-signal=INT,QUIT "$@" <&0 3>&- &
	STARTED+=("$!")
}

# Only jobs that the shell has not yet reaped are killed: any other pid may have been reused.
stop_started() {
	local pid
	((${#STARTED[@]})) || return 0
	for pid in $(jobs -rp; jobs -sp); do
		[[ " ${STARTED[*]} " == *" $pid "* ]] || continue
		kill -KILL "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
	STARTED=()
}

alive() { kill -0 "$1" 2>/dev/null; }

# A child that the shell has yet to reap has ended too, unless one of its threads is stuck.
gone() { # PID
	local stat threads=("/proc/$1/task"/*)
	alive "$1" || return 0
	{ read -r stat <"/proc/$1/stat"; } 2>/dev/null && [[ ${stat##*) } == Z* && ${#threads[@]} == 1 ]]
}

# Starts no process: in a guest, that would take a whole CPU from what is being waited for.
pause_briefly() {
	local seconds=0.03 silence=$BATS_RUN_TMPDIR/silence
	! in_guest || seconds=0.3
	[[ -p $silence ]] || mkfifo "$silence" || true
	read -r -t "$seconds" <>"$silence" || true
}

wait_until() { # COMMAND...
	local deadline=$((SECONDS + PATIENCE))
	until "$@"; do
		((SECONDS < deadline)) || fail "still false after $PATIENCE s: $*" || return
		pause_briefly
	done
}

has_line() { # FILE PREFIX
	[[ -e $1 && $'\n'$(<"$1") == *$'\n'"$2"* ]]
}

has_line_or_gone() { has_line "$1" "$2" || gone "$3"; }

# Waits for process PID to write a line that starts with PREFIX to FILE.
wait_for_line() { # FILE PREFIX PID
	wait_until has_line_or_gone "$@" && has_line "$1" "$2" && return
	fail "process $3 never printed '$2'; it printed:" "$(<"$1")"
}

# bpfprof

# Returns once the probes are live, and sets TRACER_PID. To run bpfprof under another command,
# set the array TRACE_PREFIX, say to (setpriv --reuid 65534).
trace_start() { # ARGUMENT...
	[[ ${RUN-} ]] || use_run
	: >"$ERR"
	# shellcheck disable=SC2154
	background "${TRACE_PREFIX[@]}" "$BPFPROF" "$@" </dev/null >"$OUT" 2>"$ERR"
	TRACER_PID=$!
	wait_for_line "$ERR" Tracing "$TRACER_PID"
}

# Says where each thread of a process is, so that a rare hang explains itself.
describe_threads() { # PID
	local task
	for task in "/proc/$1"/task/*; do
		grep -E '^(Name|State|SigPnd|ShdPnd|SigBlk):' "$task/status"
		cat "$task"/{syscall,stack}
	done 2>&1
}

# Waits for bpfprof to end by itself.
trace_wait() { # [STATUS=0]
	local got=0
	wait_until gone "$TRACER_PID" ||
		fail "$(describe_threads "$TRACER_PID")" "bpfprof's stderr: $(<"$ERR")" || return
	wait "$TRACER_PID" || got=$?
	((got == ${1:-0})) || fail "bpfprof exited with $got, not ${1:-0}:" "$(<"$ERR")"
}

trace_stop() { # [SIGNAL=INT [STATUS=0]]
	kill -"${1:-INT}" "$TRACER_PID" 2>/dev/null || true
	trace_wait "${2:-0}"
}

# Gated workloads. With WORKLOAD_GATE in its environment, a workload prints `ready` on stderr and
# reads a line from stdin; works, printing its truth on stdout as lines of JSON; prints `done` on
# stderr; and exits on the next line or at the end of stdin. See tests/workloads/workload.h.

workload_start() { # COMMAND...
	[[ ${RUN-} ]] || use_run
	[[ -p $RUN.gate ]] || mkfifo "$RUN.gate"
	exec {GATE}<>"$RUN.gate"
	: >"$RUN.log"
	WORKLOAD_GATE=1 background "$@" <"$RUN.gate" >"$TRUTH" 2>"$RUN.log"
	WORKLOAD_PID=$!
	wait_for_line "$RUN.log" ready "$WORKLOAD_PID"
}

workload_go() { echo >&"$GATE"; }
workload_wait() { wait_for_line "$RUN.log" 'done' "$WORKLOAD_PID"; }
workload_run() { workload_go && workload_wait; }

# Lets a workload that is done exit.
workload_end() {
	workload_go
	wait_until gone "$WORKLOAD_PID" || return
	wait "$WORKLOAD_PID" || fail "the workload failed:" "$(<"$RUN.log")"
}

# Assertions

# Some hosts' kernels run no probe while certain tasks have the CPU. A wakeup that falls there cuts
# its chain, and then the workload's answer cannot be had. That is so only if the report itself has
# a millisecond or more without a cause, and no full journal to blame. Guests withhold nothing.
skip_if_chain_was_withheld() {
	! in_guest && [[ ${JQ_LIBRARY-} =~ ^(why|roots)$ && -e ${OUT-} && -e ${ERR-} ]] && ! grep -q journal_full "$OUT" "$ERR" || return 0
	grep -q 'warning: waker_missed=[0-9]* (' "$ERR" ||
		jq -se 'any(.[] | (.rows, .idle, .causes)[]?;
			(.cause.name | IN("unknown", "records lost")) and .blocked_ns >= 1e6)' \
			"$OUT" >/dev/null 2>&1 || return 0
	skip "the kernel withheld a wakeup that the answer depends on"
}

# Passes if FILTER yields at least one value, and only `true`. Any other value is shown, so the
# checks of common.jq yield a sentence when they fail. FILTER sees the workload's lines as $truth,
# and the definitions of tests/lib/$JQ_LIBRARY.jq if that is set.
assert_jq() { # FILE FILTER [JQ_OPTION...]
	local file=$1 filter=$2 truth=/dev/null results said='' all_true=$'^true(\ntrue)*$'
	[[ ! -e ${TRUTH-} ]] || truth=$TRUTH
	results=$(jq -c -L "$TESTS_LIB" --slurpfile truth "$truth" "${@:3}" \
		"include \"common\"; ${JQ_LIBRARY:+include \"$JQ_LIBRARY\";} $filter" "$file" 2>&1) &&
		[[ $results =~ $all_true ]] && return
	skip_if_chain_was_withheld
	[[ ! -s ${ERR-} ]] || said=$(<"$ERR")
	fail "check: $filter" "gave:" "${results:-no value}" "on: $(head -c 1500 "$file")" \
		"bpfprof's stderr: $said"
}

assert_within() { # ACTUAL EXPECTED PERCENT, all integers
	local off=$(($1 - $2))
	((${off#-} * 100 <= $2 * $3)) || fail "$1 is not within $3% of $2"
}

assert_equal() { # ACTUAL EXPECTED
	[[ $1 == "$2" ]] || fail "expected: $2" "got: $1"
}

assert_contains() { # TEXT PART
	[[ $1 == *"$2"* ]] || fail "no '$2' in:" "$1"
}

refute_contains() { # TEXT PART
	[[ $1 != *"$2"* ]] || fail "'$2' should not be in:" "$1"
}

assert_matches() { # TEXT REGEX
	[[ $1 =~ $2 ]] && return
	skip_if_chain_was_withheld
	fail "nothing matches '$2' in:" "$1"
}

# COMMAND must exit with STATUS, print no result, and explain itself in one line that has PART.
assert_refused() { # STATUS PART COMMAND...
	local log=$BATS_TEST_TMPDIR/refusal got=0 result said
	result=$(timeout "$PATIENCE" "${@:3}" 2>"$log" </dev/null) || got=$?
	said=$(<"$log")
	[[ $got == "$1" && -z $result && $said == *"$2"* && $said != *$'\n'* ]] ||
		fail "${*:3}" "expected status $1 and one line with '$2'" \
			"got status $got" "stdout: $result" "stderr: $said"
}
