#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016 # jq's variables

load ../lib/common
load ../lib/pmu

FROZEN=$BPFPROF_SHARED/pmu/frozen-counter.jsonl

setup() {
	use_run
	FILE=$BATS_TEST_TMPDIR/records
	cat >"$FILE" <<-'END'
		{"op": "event", "id": 7, "cpu": 2, "type": 0, "config": 1, "pinned": true}
		{"op": "stop", "time_ns": 1000000000, "id": 7, "cpu": 2, "idx": 0, "reason": "open", "culprit": {"pid": 99, "comm": "agent"}}
		{"op": "start", "time_ns": 1000040000, "id": 7, "cpu": 2, "idx": 1, "count": 18446744073709551000}
		{"op": "read", "time_ns": 2000000000, "id": 7, "cpu": 2, "idx": 1, "count": 18446744073709551001}
		{"op": "read", "time_ns": 3000000000, "id": 7, "cpu": 2, "idx": 1, "count": 18446744073709551002}
		{"op": "read", "time_ns": 4500000000, "id": 7, "cpu": 2, "idx": 1, "count": 18446744073709551002}
	END
}

replay() { # STATUS FILE [OPTION...]
	local got=0
	"$BPFPROF" pmu-sched-audit --format json --replay "${@:2}" >"$OUT" 2>"$ERR" || got=$?
	assert_equal "$got" "$1"
}

@test "the frozen counter of the incident has its known answer" {
	[[ -e $FROZEN ]] || skip "no $FROZEN"
	replay 4 "$FROZEN" --strict
	assert_jq "$OUT" '(.rows | map([.stops, .starts, .moves]) | equals([[6, 6, 2]])),
		(.findings | map(select(.severity != "info")) | (length | equals(1)),
			(.[0] | [.kind, .severity, .idx, .start_ns, .end_ns, .culprit] | equals(
				["stalled", "fault", 3, 8993463654441000, 8993470243998000, null])))'
	head -n 14 "$FROZEN" >"$FILE"
	replay 0 "$FILE" --strict
	assert_jq "$OUT" '.findings | every(.severity == "info"), some(.kind == "moved")'
}

@test "a stall after a restart names who caused it, with counts beyond 2^63 told apart" {
	replay 0 "$FILE"
	assert_jq "$OUT" '.findings | map([.kind, .start_ns, .end_ns, .culprit.pid])
		| equals([["stalled", 3e9, 4.5e9, 99], ["moved", 1e9, 1000040000, 99]])'
	run -0 "$BPFPROF" pmu-sched-audit --replay - <"$FILE"
	assert_contains "$output" 'stood still in slot 1 for 1.50 s'
	assert_contains "$output" 'slot 0 to slot 1 when agent (pid 99) opened an event'
}

@test "a rare event that stands still is no fault, unless the user says that it must advance" {
	sed -i 's/"config": 1/"config": 3/' "$FILE"
	replay 0 "$FILE" --strict
	assert_jq "$OUT" '.findings | map(.kind) | equals(["moved"])'
	replay 4 "$FILE" --strict --must-advance cache-misses
}

@test "CRLF, blank lines, a byte order mark, unknown ops and unknown fields change nothing" {
	replay 0 "$FILE"
	mv "$OUT" "$OUT.plain"
	{
		printf '\xef\xbb\xbf{"op": "weather", "id": "x"}\r\n'
		sed 's/}$/, "extra": [1]}\r\n \r\n/' "$FILE"
	} >"$FILE.other"
	replay 0 "$FILE.other"
	cmp "$OUT" "$OUT.plain"
}

@test "a cut or damaged file gives what came before, the line, and exit 1" {
	head -c -20 "$FILE" >"$FILE.cut"
	replay 1 "$FILE.cut"
	assert_contains "$(<"$ERR")" 'line 6: this is not a whole JSON object'
	assert_jq "$OUT" '(.rows[0].moves | equals(1)), (.findings | map(.kind) | equals(["moved"]))'
	sed -i '3s/"idx": 1/"idx": "one"/' "$FILE"
	replay 1 "$FILE"
	assert_contains "$(<"$ERR")" 'line 3: "idx" is not a whole number'
	assert_jq "$OUT" '.rows[0] | [.stops, .starts] | equals([1, 0])'
}

@test "an endless line, an empty file, a directory and a missing file are each refused" {
	printf '{"op": "%070000d' 0 >"$FILE"
	assert_refused 1 'line 1: it is longer than 64 KiB' "$BPFPROF" pmu-sched-audit --replay "$FILE"
	assert_refused 1 'line 1: this is not text' "$BPFPROF" pmu-sched-audit --replay /dev/zero
	assert_refused 1 'holds no records' "$BPFPROF" pmu-sched-audit --replay /dev/null
	assert_refused 1 'Is a directory' "$BPFPROF" pmu-sched-audit --replay /
	assert_refused 1 'No such file' "$BPFPROF" pmu-sched-audit --replay "$FILE.none"
	assert_refused 2 'traces nothing' "$BPFPROF" pmu-sched-audit --replay "$FILE" -D 1
}

@test "a hostile name cannot reach the terminal" {
	sed -i 's/agent/\\u001b[2J/' "$FILE"
	run -0 "$BPFPROF" pmu-sched-audit --replay "$FILE"
	assert_contains "$output" '\x1b[2J (pid 99)'
}

@test "polling lists an older software event with its owner, and its records replay alike" {
	background perf stat -e task-clock -o /dev/null -- sh -c 'echo up; exec sleep 60' >"$TRUTH.up"
	local owner=$!
	wait_for_line "$TRUTH.up" up "$owner"
	"$BPFPROF" pmu-sched-audit --poll -p "$owner" -D 0.25 --interval 0.1 --format json \
		--save "$FILE" --strict >"$RUN.live" 2>"$ERR"
	kill "$(pgrep -P "$owner")"
	assert_jq "$RUN.live" '(.findings | equals([])), (.source | equals("polling")),
		(.holders, .rows | map([.name, .owner]) | equals([["task-clock", {pid: $owner, comm: "perf"}]]))' \
		--argjson owner "$owner"
	replay 0 "$FILE"
	cmp <(without_provenance "$OUT") <(without_provenance "$RUN.live")
	sed -i '$d' "$FILE"
	replay 1 "$FILE"
	assert_contains "$(<"$ERR")" 'cut off before its end record'
}
