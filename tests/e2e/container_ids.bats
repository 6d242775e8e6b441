#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016,SC2034 # jq's variables; settings of the helpers
#
# Another user id or pid namespace than the machine's first.

load ../lib/common
load ../lib/container

setup_file() { publish; }

@test "a plain user with two capabilities profiles a running process of its own" {
	workload_start "${AS_NOBODY[@]}" "$TENANT"
	TRACE_PREFIX=(prlimit --memlock=65536 "${WITH_BOTH[@]}")
	trace_workload -p "$WORKLOAD_PID"
	assert_jq "$OUT" 'tenant_seen($truth[0]), lost_nothing'
	refute_contains "$(<"$ERR")" CAP_
}

@test "the capability that bpfprof asks for does give the missing names" {
	local three=+bpf,+perfmon,+sys_ptrace
	# The usual case: a file that all may read, but only through the process's own root.
	mkdir "$PUBLIC/app"
	workload_start unshare --mount sh -c 'mount -t tmpfs none "$0" && cp "$1" "$0" && shift &&
		exec "$@" "$0/tenant"' "$PUBLIC/app" "$TENANT" "${AS_STRANGER[@]}"
	TRACE_PREFIX=("${AS_NOBODY[@]}" --inh-caps "$three" --ambient-caps "$three")
	trace_workload -p "$WORKLOAD_PID"
	assert_jq "$OUT" 'tenant_seen($truth[0])'
}

@test "a process in the same pid namespace goes by its pid there" {
	namespace_start
	workload_start "${IN_NAMESPACE[@]}" "$TENANT"
	TRACE_PREFIX=("${IN_NAMESPACE[@]}")
	trace_workload -p "$(pid_at_level "$(pgrep -P "$WORKLOAD_PID")" 1)"
	assert_jq "$OUT" 'tenant_seen($truth[0]), (.rows | every(.pid == $truth[0].pid))'
}

@test "a pid from outside the namespace is not found" {
	assert_refused 1 "$$" unshare --pid --fork --mount-proc "$BPFPROF" offwake -p "$$" -D 1
}

@test "the /proc of another pid namespace does not mislead" {
	use_run
	unshare --pid --fork "$BPFPROF" offwake -o "$RUN.json" -- "$TENANT" >"$TRUTH" 2>"$ERR"
	assert_jq "$RUN.json" 'tenant_seen($truth[0])'
}
