#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers
#
# The history's directory, when the agent is killed, or its disk or its file goes bad.

load ../lib/common
load ../lib/agent

setup() {
	use_run
	cd "$BATS_TEST_TMPDIR" || return
	background sleep 600
	SLEEPER=$!
	AGENT=("$BPFPROF" agent --listen 127.0.0.1:0 -p "$SLEEPER" --collect waits -D 1)
}

teardown() {
	rm -f hang
	stop_started
	! grep -q " $PWD/disk " /proc/self/mounts || umount --lazy disk
}

remember() { agent_start -p "$SLEEPER" --collect waits --step 0.1 --data-dir "$@"; }
sql() { python3 -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])' "$@"; }
writes() { awk -v name="bpfprof_history_writes_total{result=\"$1\"}" '$1 == name { print $2 }' "$BODY"; }
has_written() { fetch /metrics && (($(writes "$1") >= $2)); }

@test "200 kills at random moments lose no step but the one under way" {
	python3 "$REPO/tests/workloads/agent/kills.py" "$WORKLOADS/agent/replay" history 200 >"$OUT"
	assert_jq "$OUT" '(.unfinished | at_least(1)), (.seconds | at_least(1800))'
}

@test "what an agent has answered outlasts SIGKILL, and its directory is free again" {
	remember history
	fetch '/?format=json'
	kill -KILL "$TRACER_PID"
	wait_until gone "$TRACER_PID"
	"$BPFPROF" report -i history --format json >"$OUT"
	assert_jq "$OUT" '.rows | total(.blocked_ns) | at_least($answer[0].rows | total(.blocked_ns) | select(. > 0))' \
		--slurpfile answer "$BODY"
	remember history
}

@test "two agents cannot share a directory, whose files are private" {
	umask 0
	remember history
	assert_refused 1 'another agent is using history' "${AGENT[@]}" --data-dir history
	wait_until has_written written 1
	assert_equal "$(stat -c %a history history/* | sort -u | xargs)" '600 700'
}

@test "a damaged, foreign or newer store is left as it is" {
	local case
	simulate 50 600
	for case in cut scribbled text foreign newer; do cp -r history "$case"; done
	truncate -s 20000 cut/history.db
	head -c 30000 /dev/zero | tr '\0' x | dd of=scribbled/history.db bs=4096 seek=8 conv=notrunc status=none
	seq 10000 >text/history.db
	sql foreign/history.db 'PRAGMA application_id = 7'
	sql newer/history.db 'PRAGMA user_version = 2'
	sha256sum ./*/history.db >sums
	for case in cut:damaged scribbled:damaged text:damaged 'foreign:no history' 'newer:version 2'; do
		assert_refused 1 "${case#*:}" "${AGENT[@]}" --data-dir "${case%:*}"
		assert_refused 1 "${case#*:}" "$BPFPROF" report -i "${case%:*}"
	done
	sha256sum --quiet -c sums
}

@test "a full disk is told once and counted, and the history goes on when there is room" {
	local written
	mkdir disk
	mount -t tmpfs -o size=16m none disk || skip "cannot mount a tmpfs"
	remember disk
	wait_until has_written written 1
	run ! cp /dev/zero disk/filler
	wait_until has_written failed 3
	assert_scraped 'metric("metrics_age_seconds") | equals(0)'
	assert_equal "$(grep -c 'warning: history: .*free some space' "$ERR")" 1
	fetch '/?format=json'
	rm disk/filler
	fetch /metrics
	written=$(writes written)
	wait_until has_written written $((written + 2))
	fetch '/?format=json'
	assert_jq "$BODY" '.gaps | length | at_least(2)' # before the agent, and while the disk was full
	assert_contains "$(<"$ERR")" 'being written again'
}

@test "a hung disk is told and counted, while collecting and metrics go on" {
	local written
	[[ -w /dev/fuse ]] || skip "there is no /dev/fuse to mount with"
	mkdir backing disk
	background "$WORKLOADS/files/fickle" backing disk "$PWD/hang" 2>fickle.log
	wait_for_line fickle.log mounted $!
	remember disk
	wait_until has_written written 1
	touch hang
	wait_until has_written behind 1
	written=$(writes written)
	assert_scraped '(metric("metrics_age_seconds") | equals(0)), (metric("history_busy_seconds") | at_least(0.5))'
	assert_contains "$(<"$ERR")" 'its disk does not answer'
	fetch '/debug/pprof/offwake?seconds=0.1&format=folded'
	request /why
	assert_answer 503 disk
	rm hang
	wait_until has_written written $((written + 40))
	fetch /why
}
