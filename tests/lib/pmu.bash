# shellcheck shell=bash
# shellcheck disable=SC2034 # the variables set here are for the tests
#
# For the tests of throttle, pmu-sched-audit and stat. Load it after common.

JQ_LIBRARY=pmu
SETTINGS=/proc/sys/kernel
WITH_TWO_CAPABILITIES=(setpriv --bounding-set '-all,+bpf,+perfmon')

has_pmu() { [[ $TEST_PLACE == arm64-* ]]; }

# Only in a guest. The kernel takes a new limit only while it may also lower it by itself, which
# under emulation it would do at once.
limit_sample_rate() { # PER_SECOND
	in_guest || fail "this would change the host's settings" || return
	echo 25 >$SETTINGS/perf_cpu_time_max_percent
	echo "$1" >$SETTINGS/perf_event_max_sample_rate
	echo 0 >$SETTINGS/perf_cpu_time_max_percent
}

restore_sample_rate() {
	limit_sample_rate 100000
	echo 25 >$SETTINGS/perf_cpu_time_max_percent
}

# A new cgroup, in CGROUP. Remove it with remove_cgroups.
make_cgroups() { # BELOW...
	local root
	root=$(findmnt -n -t cgroup2 -o TARGET | head -n 1)
	[[ -w $root ]] || skip "needs a writable cgroup v2 hierarchy"
	CGROUP=$(mktemp -d "$root/bpfprof-test.XXXXXX")
	mkdir -p "${@/#/$CGROUP/}"
}

remove_cgroups() {
	[[ -z ${CGROUP-} ]] || wait_until find "$CGROUP" -depth -type d -delete
}

# A command prefix: "${IN_CGROUP[@]}" PATH COMMAND...
# shellcheck disable=SC2016
IN_CGROUP=(sh -c 'echo 0 >"$0/cgroup.procs" && exec "$@"')

# Starts perf stat, which writes to $RUN.perf, and returns once it counts.
perf_watch() { # ARGUMENT...
	local control answer
	rm -f "$RUN".{control,answer}
	mkfifo "$RUN".{control,answer}
	exec {control}<>"$RUN.control" {answer}<>"$RUN.answer"
	background perf stat -x, -o "$RUN.perf" -D -1 --control "fd:$control,$answer" "$@" 2>/dev/null
	PERF_PID=$!
	echo enable >&"$control"
	read -r -t "$PATIENCE" -u "$answer" _
}

perf_stop() {
	kill -INT "$PERF_PID" 2>/dev/null || true # it ends by itself with its target
	wait_until gone "$PERF_PID"
}

# Prints the count of EVENT from the output of perf stat -x, with clocks in nanoseconds.
perf_count() { # FILE EVENT [CGROUP]
	awk -F, -v event="$2" -v cgroup="${3-}" '$3 == event && (!cgroup || $4 == cgroup) {
		printf "%.0f\n", $1 * ($2 == "msec" ? 1e6 : 1) }' "$1"
}

# Saved records do not say when, where or for what they were taken, so a replay does not either.
without_provenance() { jq -c 'del(.start_time, .host, .target)' "$@"; } # [FILE]
