#!/usr/bin/env bats
# runs-on: amd64-6.1
# also-on: amd64-6.12 arm64-6.1 arm64-6.12
#
# What takes a machine of its own: tracing everything, kernel threads, and a device's interrupts.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/offwake

# The repository reaches a guest through a virtio device, whose interrupt ends each request.
setup_file() {
	guest_only
	use_run everything
	cast "$PROGRAMS/wakers" "$REPO"
	cast "$PROGRAMS/edges"
	trace_start offwake --format json
	run_cast
	trace_stop
	MORE_VERDICTS='machine_verdicts($truth)' judge
	stop_started
}

@test "tracing everything gives the same answers as tracing one process" {
	use_run everything
	assert_verdicts report/sound 'wakers/*' edges/{at_start,middle,at_end,sum}
}

@test "a device's interrupt is the waker, by its name in /proc/interrupts" {
	local name
	use_run everything
	assert_verdicts machine/irq
	name=$(sed -n 's/^machine.irq_name //p' "$RUN.verdicts")
	assert_contains "$(</proc/interrupts)"$'\n' " $name"$'\n'
}

@test "tracing everything leaves out idle tasks and threads, and says so" {
	use_run everything
	assert_verdicts machine/no_idlers
	assert_contains "$(<"$ERR")" --idle
}

@test "-k keeps kernel threads only, and --idle brings back the idle ones" {
	trace_start offwake --format json -k --idle -D 0.5
	trace_wait
	assert_jq "$OUT" '.duration_ns as $duration | .rows
		| every(.user_stack == [] and .pid > 1), some(.state == "I"),
		(map(select(.comm == "kthreadd")) | total(off_ns) | within($duration; 3))'
}

@test "--cgroup traces that cgroup and those below it" {
	local group=/sys/fs/cgroup/offwake-test
	use_run
	mkdir -p "$group/below"
	cast "$PROGRAMS/sleeper"
	echo "$WORKLOAD_PID" >"$group/below/cgroup.procs"
	cast "$PROGRAMS/sleeper-static"
	trace_start offwake --format json --cgroup "$group" -u
	run_cast
	trace_stop
	MORE_VERDICTS='verdict("cgroup/only"; .rows | every(.comm == "sleeper"))' judge
	assert_verdicts sleeper/sleep cgroup/only
}
