# shellcheck shell=bash
# shellcheck disable=SC2034 # the variables set here are for the tests

JQ_LIBRARY=kwork
LOAD=$WORKLOADS/kwork/load

# Traces the load's STEPs from start to end, with the options before the --.
trace_load() { # OPTION... -- STEP...
	local options=()
	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	workload_start "$LOAD" "${@:2}"
	trace_start kwork --format json "${options[@]/#LOAD_PID/$WORKLOAD_PID}"
	workload_run
	trace_stop
	workload_end
}

# The same for a report, with what /proc counted meanwhile in the truth. Each line that counted
# LEAST or more must agree.
count_load() { # LEAST STEP...
	"$WORKLOADS/kwork/counted" "$TRUTH" "$LOAD" "${@:2}" -- \
		"$BPFPROF" kwork --format json >"$OUT" 2>"$ERR" || fail "$(<"$ERR")" || return
	assert_jq "$OUT" "agrees_with_proc(\$truth; $1)"
}

# From here on, as a plain user with CAP_BPF and CAP_PERFMON, who sees zeros in kallsyms.
trace_without_root() {
	TRACE_PREFIX=(setpriv --reuid 65534 --regid 65534 --clear-groups
		--inh-caps '+bpf,+perfmon' --ambient-caps '+bpf,+perfmon' prlimit --memlock=65536)
	[[ $("${TRACE_PREFIX[@]}" head -c 16 /proc/kallsyms) == 0000000000000000 ]] ||
		skip "kallsyms is open to all"
}

two_cpus() { taskset -c 0 true && taskset -c 1 true; }
