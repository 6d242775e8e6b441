#!/usr/bin/env bats
# runs-on: amd64-6.12
# also-on: amd64-6.1
# shellcheck disable=SC2016,SC2034

load ../lib/common
load ../lib/spe

ONLINE=/sys/devices/system/cpu/cpu1/online

teardown() {
	stop_started
	echo 1 >"$ONLINE"
}

has_run_for() { # PID NANOSECONDS
	local ran
	read -r ran _ <"/proc/$1/schedstat"
	((ran >= $2))
}

@test "a CPU that goes offline and comes back is traced again, or that is a counted loss" {
	local name pids=()
	for name in 'wall --comm yes' 'stat -a -e cpu-clock --per-cgroup' 'kwork --type softirq -C 1'; do
		use_run "${name%% *}"
		# shellcheck disable=SC2086
		trace_start $name --format json
		pids+=("$TRACER_PID")
	done
	cd "$BATS_FILE_TMPDIR"
	use_run spe
	simulate_machine
	BPFPROF=$SIMULATED trace_start spe record -a -e llc_miss --format json
	pids+=("$TRACER_PID")
	echo 0 >"$ONLINE"
	echo 1 >"$ONLINE"
	# From its first instruction, so that only that CPU can have sampled it.
	background taskset -c 1 yes >/dev/null
	wait_until has_run_for "$!" 3000000000
	kill "$!"
	for TRACER_PID in "${pids[@]}"; do trace_stop; done

	OUT=all ERR=wall.err
	cat {wall,stat,kwork,spe}.out >all
	assert_jq all 'named("wall"; .[0] | (.losses.cpu_came_online | equals(1)),
			(.rows | map(select(.state == "running" and (.kernel_stack + .user_stack | length > 1)))
				| total(.ns) | at_least(25e8))),
		named("stat"; .[1].losses.cpu_came_online | equals(1)),
		named("spe"; .[3].losses.cpu_came_online | equals(1)),
		named("kwork"; .[2] | .duration_ns as $duration | .rows
			| some(.count > 0), every(.total_ns < $duration))' --slurp
}
