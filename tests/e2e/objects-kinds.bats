#!/usr/bin/env bats
# runs-on: host amd64-6.1
# also-on: amd64-6.12 arm64-6.1 arm64-6.12
# guest: DISK=128M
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

press() { # HOW GROUP FILE
	ln -s "$(realpath "$WORKLOADS/objects/pressed")" "$BATS_TEST_TMPDIR/$1"
	background sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$2" "$BATS_TEST_TMPDIR/$1" "$1" "$3"
	PRESSED+=${PRESSED:+,}$!
}

# The last report may be only half written.
has_seen_all() {
	jq -Rne '[inputs | fromjson? | .rows[] | select(.object.kind | IN("cgroup", "device")).comm]
		| ["direct", "grow", "read", "write"] - . == []' "$OUT" >/dev/null
}

@test "a wait for memory names the cgroup whose limit it is, and a disk has its name" {
	guest_only
	local root=/sys/fs/cgroup how disk
	disk=$(findmnt -no SOURCE /mnt)
	echo '+memory +io' >"$root/cgroup.subtree_control"
	dd if=/dev/zero of=/mnt/read bs=1M count=32 oflag=direct status=none
	for how in read write grow; do
		mkdir -p "$root/$how/below"
		echo +memory >"$root/$how/cgroup.subtree_control"
		echo 12M >"$root/$how/memory.$([[ $how == grow ]] && echo high || echo max)"
		press "$how" "$root/$how/below" "/mnt/$how"
	done
	press direct "$root" "$disk"
	trace_start offwake --objects -K --state 2 -p "$PRESSED" --format json --interval 1
	wait_until has_seen_all
	trace_stop
	assert_jq "$OUT" '[., inputs] | map(.rows[]) | map(select(.object))
		| (map(select(.object.kind == "cgroup" and .comm != "sh")) | every(.object.name == "/\(.comm)")),
		(map(select(.object.kind == "device")) | every(.comm == "direct" and .object.name == $disk)),
		(map(select(.object.device)) | every(.object.device == $disk))' --arg disk "${disk##*/}"
}
