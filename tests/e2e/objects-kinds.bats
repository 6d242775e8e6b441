#!/usr/bin/env bats
# runs-on: host amd64-6.1
# also-on: amd64-6.12 arm64-6.1 arm64-6.12
# guest: DISK=256M
#
# Each kind of object, on a workload that knows what it waits on.
# shellcheck disable=SC2016,SC2034

load ../lib/common

JQ_LIBRARY=objects

trace_kinds() { # WHEN ARGUMENT...
	local directory=$BATS_TEST_TMPDIR/files
	! in_guest || directory=/mnt/$BATS_TEST_NUMBER
	mkdir "$directory"
	[[ $(stat -fc %T "$directory") != tmpfs ]] || skip "needs a disk"
	workload_start "$WORKLOADS/objects/kinds" "$(realpath "$directory")" ${1:+"$1"}
	trace_start "${@:2}" -p "$WORKLOAD_PID" --format json
	workload_run
	trace_stop
}

@test "offwake names each kind of object" {
	trace_kinds '' offwake --objects
	assert_jq "$OUT" 'scenes_named($truth)'
}

@test "threads that were asleep before the trace have their objects too" {
	trace_kinds asleep offwake --objects
	assert_jq "$OUT" 'scenes_named($truth)'
}

@test "why names them as well" {
	host_only
	trace_kinds asleep why
	assert_jq "$OUT" '.rows += .idle | scenes_named($truth)'
}

@test "a block device is named, and so is the one that a file lies on" {
	local device
	guest_only "needs a disk of its own"
	use_run
	device=$(awk '$2 == "/mnt" { print $1 }' /proc/mounts)
	"$BPFPROF" offwake --objects -o "$OUT" --format json -- bash -c \
		'dd if="$0" of=/dev/null iflag=direct bs=64k count=200
		exec dd if=/dev/zero of=/mnt/direct oflag=direct bs=64k count=200' "$device" 2>"$ERR"
	assert_jq "$OUT" '[.rows[].object] | some(has_all({kind: "device", name: $name})),
		some(has_all({kind: "file", name: "/mnt/direct", device: $name}))' --arg name "${device##*/}"
}

leave_cgroup() { rmdir "$1/inner" 2>/dev/null && rmdir "$1"; }

@test "a thread that memory.high holds back waits for the cgroup that has the limit" {
	local limited=/sys/fs/cgroup/limited
	guest_only
	use_run
	echo +memory >/sys/fs/cgroup/cgroup.subtree_control
	mkdir -p "$limited/inner"
	echo +memory >"$limited/cgroup.subtree_control"
	echo 8M >"$limited/memory.high"
	trace_start offwake --objects --cgroup "$limited" --format json --interval 1
	background bash -c 'echo $$ >"$0/cgroup.procs" && exec dd if=/dev/zero of=/dev/null bs=64M' \
		"$limited/inner"
	wait_until grep -q '"wait_kind": "memory"' "$OUT"
	trace_stop
	stop_started
	wait_until leave_cgroup "$limited"
	assert_jq "$OUT" 'map(.rows[] | select(.wait_kind == "memory" and .state != "R"))
		| every(.object | has_all({kind: "cgroup", name: "/limited"}))' --slurp
}

# The kernel sums a cgroup's dirty pages only every two seconds, so the writer must last.
@test "so does a writer that has dirtied its cgroup's share of pages" {
	local limited=/sys/fs/cgroup/dirty
	guest_only
	use_run
	echo +memory +io >/sys/fs/cgroup/cgroup.subtree_control
	mkdir -p "$limited/inner"
	echo +memory +io >"$limited/cgroup.subtree_control"
	echo 32M >"$limited/memory.max"
	echo "$(mountpoint -d /mnt) wbps=2000000" >"$limited/io.max"
	trace_start offwake --objects --cgroup "$limited" --format json --interval 1
	background bash -c 'echo $$ >"$0/cgroup.procs" && exec dd if=/dev/zero of=/mnt/dirty bs=64k count=3000' \
		"$limited/inner"
	wait_until grep -q balance_dirty_pages "$OUT"
	trace_stop
	echo "$(mountpoint -d /mnt) wbps=max" >"$limited/io.max"
	stop_started
	rm /mnt/dirty
	wait_until leave_cgroup "$limited"
	assert_jq "$OUT" 'map(.rows[] | select(any(.kernel_stack[]; test("^balance_dirty_pages")) and .state != "R"))
		| some(.object | has_all({kind: "cgroup", name: "/dirty"})),
		every(.object.name == "/dirty" or .object.name == "/mnt/dirty")' --slurp
}
