#!/usr/bin/env bats
# runs-on: host
#
# The limits of docs/limits.md that no command's own tests reach, under caps on memory and CPU time.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/pmu

CAPPED=(prlimit --as=$((256 << 20)) --cpu=20 "$BPFPROF")

setup() { cd "$BATS_TEST_TMPDIR" || return; }

teardown() { remove_cgroups; }

repeat() { # COUNT FORMAT; each %d is the number
	awk -v count="$1" -v format="$2" 'BEGIN { for (i = 1; i <= count; i++) printf format, i, i }'
}

report_with() { # MEMBERS
	echo "{\"schema\": 1, \"command\": \"offwake\", $1}"
}

@test "the deepest saved stack is written in every format, and a deeper one is refused" {
	local format
	echo "t$(repeat 65535 ';f%d') 5" >deepest
	for format in text json svg html pprof; do
		"${CAPPED[@]}" report -i deepest --format "$format" >/dev/null
	done
	"${CAPPED[@]}" report -i deepest --format folded | cmp - deepest
	echo "t$(repeat 65536 ';f') 5" >deeper
	assert_refused 1 'more than 65536 frames' "${CAPPED[@]}" report -i deeper
	report_with "\"rows\": [{\"comm\": \"t\", \"blocked_ns\": 1,
		\"user_stack\": [$(repeat 65536 '"f",')\"f\"]}]" >deeper
	assert_refused 1 'too many frames' "${CAPPED[@]}" report -i deeper
}

@test "a saved file's size, wakers, nesting and kinds of loss are refused past their limits" {
	truncate -s $((1024 ** 3 + 1)) large
	assert_refused 1 'larger than 1 GiB' "${CAPPED[@]}" report -i large
	assert_refused 1 'out of memory' sh -c 'yes "t;f 1" 2>/dev/null | "$@"' - "${CAPPED[@]}" report -i -
	echo "t$(repeat 64 ';--;w') 5" >wakers
	"${CAPPED[@]}" report -i wakers --format folded | cmp - wakers
	echo "t$(repeat 65 ';--;w') 5" >wakers
	assert_refused 1 'more than 64 wakers' "${CAPPED[@]}" report -i wakers
	repeat 100000 '{"a":' >nested
	assert_refused 1 'depth' "${CAPPED[@]}" report -i nested
	report_with "\"rows\": [], \"losses\": {$(repeat 256 '"l%d": 1,') \"last\": 1}" >losses
	assert_refused 1 'more than 256 kinds of loss' "${CAPPED[@]}" report -i losses
	repeat 200000 '{"op": "loss", "name": "l%d", "count": 1}\n' >losses
	run -1 "${CAPPED[@]}" pmu-sched-audit --replay losses
	assert_contains "$output" 'line 257: one report has more than 256 kinds of loss'
}

@test "remarks and overlapping slices have no limit, and their time does not grow by the square" {
	report_with "\"rows\": [], \"remarks\": [$(repeat 100000 '"remark %d",') \"remark 1\"]" >remarks
	assert_equal "$("${CAPPED[@]}" report -i remarks | grep -c '^remark ')" 100000
	repeat 100000 '{"event":"run","type":"irq","name":"a","cpu":0,"start_ns":%d,"end_ns":9%06d}\n' >slices
	echo '{"schema": 1, "command": "kwork", "view": "timehist", "event": "summary"}' >>slices
	"${CAPPED[@]}" report -i slices --format perfetto >/dev/null
}

@test "a recording with more events than can be held is refused" {
	python3 -c 'import struct, sys
attribute = struct.pack("<IHHII", 64, 0, 72, 1, 64).ljust(72, b"\0")
sys.stdout.buffer.write(b"PERFILE2" + struct.pack("<Q", 16) + attribute * 65537)' >perf.data
	run -1 "${CAPPED[@]}" throttle -i perf.data
	assert_contains "$output" "offset $((16 + 72 * 65536))"
}

@test "a recording with an outsize list of build ids is told, and an unused description is passed over" {
	outsize() { # FEATURE
		python3 -c 'import struct, sys
attribute = struct.pack("<II", 1, 64).ljust(80, b"\0")
header = struct.pack("<8s12Q", b"PERFILE2", 104, 80, 104, 80, 184, 8, 0, 0, 1 << int(sys.argv[1]), 0, 0, 0)
sys.stdout.buffer.write(header + attribute + struct.pack("<IHHQQ", 68, 0, 8, 208, 33 << 20))' "$1" >perf.data
		truncate -s 34M perf.data
	}
	outsize 2
	run -1 "${CAPPED[@]}" throttle -i perf.data
	assert_contains "$output" 'over 32 MiB'
	outsize 26
	"${CAPPED[@]}" throttle -i perf.data
}

@test "a thread too far below --cgroup, and a path too long, are counted" {
	local deep
	use_run
	make_cgroups "$(repeat 31 a/)" "$(repeat 32 b/)"
	in_cgroup() { "${CAPPED[@]}" offwake --format json --cgroup "$CGROUP" -- "${IN_CGROUP[@]}" \
		"$CGROUP/$1" "${@:2}" >"$OUT" 2>"$ERR"; }
	in_cgroup "$(repeat 32 b/)" sleep 0.1
	assert_jq "$OUT" '.losses.target_too_deep | at_least(1)'
	in_cgroup "$(repeat 31 a/)" sleep 0.1
	assert_jq "$OUT" '(.losses | [.target_too_deep, .path_too_long] | equals([null, null])),
		(.rows | some(.comm == "sleep"))'
	for deep in "$(repeat 130 c/)" "$(repeat 10 '%0250d/')"; do
		install -D "$(command -v sleep)" "$deep/sleep"
		in_cgroup a "$deep/sleep" 0.1
		assert_jq "$OUT" '.losses.path_too_long | at_least(1)'
	done
}

@test "functions inlined too deeply are counted, and the one that holds the code is still named" {
	use_run
	{
		echo '#include <unistd.h>'
		echo '#define f0() usleep(100000)'
		for i in {1..130}; do
			echo "static inline __attribute__((always_inline)) void f$i(void) { f$((i - 1))(); }"
		done
		echo 'int main(void) { f130(); }'
	} | cc -g -x c -o nested -
	"${CAPPED[@]}" offwake --format json -- ./nested >"$OUT" 2>"$ERR"
	assert_jq "$OUT" '(.losses.inlining_too_deep | at_least(1)),
		(.rows | some(.user_stack | index("f1") and index("f127") and index("main")))'
}

@test "an option past its limit is bad usage, and the limit is named" {
	assert_refused 2 4194304 "${CAPPED[@]}" offwake --stack-storage-size 4194305
	assert_refused 2 10000 "${CAPPED[@]}" wall -F 10001
	assert_refused 2 1048576 "${CAPPED[@]}" kwork --max-rows 1048577
	assert_refused 2 1048576 "${CAPPED[@]}" pmu-sched-audit --max-counters 1048577
	assert_refused 2 'at most 32' "${CAPPED[@]}" stat --per-thread -e "$(repeat 32 'cs,')cs"
	assert_refused 2 1024 "${CAPPED[@]}" stat -e "$(repeat 100000 a)"
}
