#!/usr/bin/env bats
# runs-on: host amd64-6.1 arm64-6.12
# also-on: amd64-6.12 arm64-6.1
#
# Kinds of wait are read from kernel stacks, and each kernel has inlined other functions.
# shellcheck disable=SC2016

load ../lib/common

GROUP=/sys/fs/cgroup/kinds-test

# Sets NEEDS to the workload's arguments, and IDLERS to the pids of kernel threads.
equip_guest() {
	local name comm file
	modprobe loop
	head -c 65536 /dev/zero >"$RUN.disk"
	LOOP=$(losetup --find --show "$RUN.disk")
	echo +cpu +memory >"${GROUP%/*}/cgroup.subtree_control"
	mkdir -p "$GROUP"/{frozen,tight,slow}
	echo +cpu +memory >"$GROUP/cgroup.subtree_control"
	echo 1M >"$GROUP/tight/memory.high"
	echo '5000 100000' >"$GROUP/slow/cpu.max"
	NEEDS=("$LOOP" "$GROUP")
	for file in /proc/{?,??}/comm; do
		read -r comm <"$file" || continue
		for name in ksoftirqd/0 kswapd0 kcompactd0 oom_reaper khungtaskd rcu_preempt rcu_sched; do
			[[ $comm != "$name" ]] || IDLERS+=,${file//[^0-9]/}
		done
	done
}

teardown() {
	stop_started
	in_guest && [[ ${LOOP-} ]] || return 0
	wait_until has_line "$GROUP/cgroup.events" 'populated 0'
	rmdir "$GROUP"/*/ "$GROUP"
	echo -cpu -memory >"${GROUP%/*}/cgroup.subtree_control"
	losetup --detach "$LOOP"
}

check_kinds() {
	local ways=27
	use_run
	NEEDS=() IDLERS=''
	if in_guest; then
		equip_guest
		ways=32
	elif [[ $(stat -f -c %T "$BATS_TEST_TMPDIR") == @(ext2/ext3|xfs) ]]; then
		dd if=/dev/zero of="$RUN.disk" bs=4096 count=1 conv=fsync status=none
		NEEDS=("$RUN.disk") ways=29
	fi
	workload_start "${TRACE_PREFIX[@]}" "$WORKLOADS/kinds/kinds" "${NEEDS[@]}"
	trace_start offwake -p "$WORKLOAD_PID$IDLERS" --idle --format json
	workload_run
	trace_stop
	# A way may be preempted too, or meet a lock on its way, so the kind with most time counts.
	assert_jq "$OUT" '($truth | length | equals($ways)), (.rows as $rows | $truth[] as $way
		| $rows | map(select(any(.user_stack[]; . == $way)
			and (.state == "R") == ($way | startswith("cpu_"))))
		| group_by(.wait_kind) | max_by(total(.blocked_ns + .runq_ns))[0]
		| named("\($way) in \(.kernel_stack)"; .wait_kind | equals($way | split("_by_")[0]))),
		($idlers[] as $pid | .rows | map(select(.pid == $pid)) | max_by(.blocked_ns)
		| named("\(.comm) in \(.kernel_stack)"; .wait_kind | equals("idle"))),
		($idlers | length | equals(if $ways == 32 then 6 else 0 end))' \
		--argjson ways "$ways" --argjson idlers "[${IDLERS#,}]"
}

@test "each way to wait has its kind" { check_kinds; }

# The arm64 guests have none to begin with.
@test "so it has where the C library has no debug file" {
	host_only
	TRACE_PREFIX=(unshare --mount sh -c 'mount -t tmpfs none /usr/lib/debug && exec "$@"' sh)
	check_kinds
	# The word "lock" in a way's own name would be enough for its kind.
	assert_jq "$OUT" '.rows | map(.user_stack) | (["pthread_join@tail", "child_by_join"],
		["pthread_mutex_lock@tail", "lock_by_robust_mutex"],
		["pthread_mutex_timedlock@tail", "lock_by_timed_mutex"]) as $calls
		| named($calls[0]; some(index($calls) != null))'
}
