#!/usr/bin/env bats
# runs-on: host
# also-on: amd64-6.1 amd64-6.12 arm64-6.1 arm64-6.12
# shellcheck disable=SC2016,SC2034 # jq's variables; settings of the helpers
#
# What a container's restrictions mean on each kernel.

load ../lib/common
load ../lib/container

setup_file() { publish; }

@test "another user's process is unwound and named from its memory" {
	workload_start "${AS_STRANGER[@]}" "$(private_tenant "$STRANGER")"
	TRACE_PREFIX=("${WITH_BOTH[@]}")
	trace_workload -p "$WORKLOAD_PID"
	assert_jq "$OUT" 'tenant_seen_in_memory($truth[0])'
	assert_contains "$(<"$ERR")" CAP_SYS_PTRACE
}

@test "a process one namespace deeper goes by the pid that bpfprof's namespace gives it" {
	local outer pid ringer
	namespace_start
	workload_start "${IN_NAMESPACE[@]}" unshare --pid --fork "$TENANT"
	outer=$(pgrep -P "$(pgrep -P "$WORKLOAD_PID")")
	pid=$(pid_at_level "$outer" 1)
	TRACE_PREFIX=("${IN_NAMESPACE[@]}")
	trace_start offwake --format json -p "$pid"
	workload_run
	# The ringing thread was the last to be born there.
	ringer=$(($("${IN_NAMESPACE[@]}" sh -c 'echo $$') - 1))
	workload_end
	trace_wait
	assert_jq "$OUT" '($truth[0].pid | equals(1)), (.rows | every(.pid == $pid)),
		tenant_seen($truth[0] + {$pid, $ringer})' --argjson pid "$pid" --argjson ringer "$ringer"
}

@test "with the two capabilities, doctor finds offwake available" {
	host_only
	local began=${EPOCHREALTIME/./}
	ask_doctor "${WITH_BOTH[@]}"
	echo "# doctor took $(((${EPOCHREALTIME/./} - began) / 1000)) ms" >&3
	assert_jq "$OUT" '.rows | some(.feature == "offwake" and .status != "unavailable")'
}
