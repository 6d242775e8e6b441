#!/usr/bin/env bats
# runs-on: host
#
# A file system that does not answer costs the names of its own files, and nothing else. It stays
# hung until each report is in, so a bpfprof that waited for it would never finish.
# shellcheck disable=SC2016,SC2034

load ../lib/common
load ../lib/agent
load ../lib/offwake

setup() {
	[[ -w /dev/fuse ]] || skip "there is no /dev/fuse to mount with"
	use_run
	cd "$BATS_TEST_TMPDIR" || return
	MOUNT="$(pwd -P)/far away"
	mkdir backing "$MOUNT"
	cp "$PROGRAMS/sleeper" backing/remote
	truncate -s 2M backing/remote # a smaller file would be copied when it is opened
	background "$WORKLOADS/files/fickle" backing "$MOUNT" "$PWD/hang" 2>fickle.log
	wait_for_line fickle.log mounted $!
}

teardown() {
	rm -f hang
	stop_started
	[[ -z ${MOUNT-} || -e unmounted ]] || umount --lazy "$MOUNT"
}

assert_mount_is_blamed() {
	assert_jq "$OUT" '(.losses.hung_filesystem | at_least(1)), (.hung_mounts | equals([$mount])),
		(.losses | .damaged_files, .unreadable_files | equals(null))' --arg mount "$MOUNT"
	assert_contains "$(<"$ERR")" "unmount $MOUNT"
}

# Traces a program from the mount, and one from elsewhere.
cast_both() {
	cast "$MOUNT/remote"
	cast "$PROGRAMS/sleeper"
}

assert_only_remote_names_are_lost() {
	judge
	assert_mount_is_blamed
	assert_verdicts sleeper/sleep
	assert_jq "$OUT" '[.rows[] | select(.comm == "remote" and (.user_stack[0] | test("nanosleep")))]
		| (total(.blocked_ns) | at_least($truth[0].ns * 0.5)),
		every(.user_stack | any(startswith("remote+0x")))'
}

reader_of() { pgrep -P "$1" -x bpfprof-reader; }

@test "a mount that hangs before the trace is named, and other mounts keep their names" {
	cast_both
	touch hang
	trace_start offwake --format json -p "$(cast_pids)"
	run_cast
	trace_stop
	assert_only_remote_names_are_lost
	# The reader is still stuck, but does not keep the mount busy.
	kill -KILL "${CAST_PIDS[0]}"
	wait "${CAST_PIDS[0]}" || true
	umount --no-canonicalize "$MOUNT"
	touch unmounted
}

@test "so is one that hangs after its file was opened" {
	cast_both
	trace_start offwake --format json -p "$(cast_pids)"
	run_cast
	touch hang
	trace_stop TERM
	judge
	assert_mount_is_blamed
	assert_verdicts sleeper/sleep
}

@test "debug files behind a link to a hung mount leave the names that are in the files" {
	cp "$PROGRAMS/sleeper" .
	strip --strip-debug sleeper
	mkdir debug
	ln -s "$MOUNT/ids" debug/.build-id
	cast ./sleeper
	touch hang
	profile_cast --debug-dir debug
	assert_mount_is_blamed
	assert_jq "$OUT" '.rows | some(.user_stack | fits("...;doze;local;exported;main;<root>"))'
}

@test "a file that may only be read from memory is not waited for there either" {
	# FUSE refuses all users but the one who mounted it, without asking the server.
	local caps=+bpf,+perfmon
	local TRACE_PREFIX=(setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps "$caps"
		--ambient-caps "$caps")
	cast "$MOUNT/remote"
	# Drops the program's headers and unwind tables from memory.
	python3 -c 'import ctypes, os, sys
pid, path = int(sys.argv[1]), sys.argv[2]
drop = lambda: os.posix_fadvise(os.open(path, os.O_RDONLY), 0, 0, os.POSIX_FADV_DONTNEED)
drop()  # this also takes pages off the per-CPU lists, where they could not be paged out
for line in open(f"/proc/{pid}/maps"):
    if line.rstrip().endswith(path) and line.split()[1] == "r--p":
        start, end = (int(word, 16) for word in line.split()[0].split("-"))
        area = (ctypes.c_size_t * 2)(start, end - start)
        ctypes.CDLL(None).syscall(440, os.pidfd_open(pid), area, 1, 21, 0)  # MADV_PAGEOUT
drop()' \
		"$WORKLOAD_PID" "$MOUNT/remote"
	touch hang
	BPFPROF=/proc/self/fd/9 trace_start offwake --format json -p "$WORKLOAD_PID" 9<"$BPFPROF"
	trace_stop
	assert_mount_is_blamed
}

reports_whole_stack() { grep -q '"doze", "inlined", "local", "exported", "main"' "$OUT"; }

@test "a long run goes on collecting, and uses the mount again once it answers" {
	cast "$MOUNT/remote" 100000 10
	touch hang
	trace_start offwake --format json --interval 0.2 -p "$WORKLOAD_PID"
	workload_go
	wait_until grep -q 'nanosleep.*hung_mounts\|hung_mounts.*nanosleep' "$OUT"
	run ! reports_whole_stack
	rm hang
	wait_until reports_whole_stack
	trace_stop
	assert_jq "$OUT" '.[-1] | (.losses.hung_filesystem, .hung_mounts | equals(null))' --slurp
}

@test "the agent goes on answering, and counts the loss" {
	cast_both
	touch hang
	agent_start --collect waits -p "$(cast_pids)"
	run_cast
	fetch /healthz
	fetch /metrics
	assert_matches "$(<"$BODY")" 'hung_filesystem"[^ ]*\} [1-9]'
	# Of the reader's threads, only the one that has been stuck since the start can use BPF.
	run grep -h ^CapPrm "/proc/$(reader_of "$TRACER_PID")"/task/*/status
	local line privileged=0
	for line in "${lines[@]}"; do privileged=$((privileged + (16#${line##*[[:space:]]} >> 39 & 1))); done
	assert_equal "$privileged" 1
	trace_stop TERM
}

@test "the reader holds nothing of BPF or of our streams, dies with us, and is missed if killed" {
	local reader
	cast "$MOUNT/remote"
	trace_start offwake --format json -p "$WORKLOAD_PID"
	reader=$(reader_of "$TRACER_PID")
	run ls -l "/proc/$reader/fd"
	assert_contains "$output" libc.so
	refute_contains "$output" anon_inode
	refute_contains "$output" "$RUN"
	kill -KILL "$reader"
	trace_stop
	assert_jq "$OUT" '.losses | (.file_reader_died | at_least(1)), (.damaged_files | equals(null))'

	trace_start offwake -p "$WORKLOAD_PID"
	reader=$(reader_of "$TRACER_PID")
	kill -KILL "$TRACER_PID"
	wait_until test ! -e "/proc/$reader/fd/3"
}
