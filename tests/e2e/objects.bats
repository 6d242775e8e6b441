#!/usr/bin/env bats
# runs-on: host
#
# Objects in each format, and in great numbers.
# shellcheck disable=SC2016,SC2034

load ../lib/common

JQ_LIBRARY=objects
ODD=$'a;b <i>\e[1m\n"\xff'

# A reader that opens a FIFO with an odd name, and waits until the test lets it go.
trace_fifo() { # ARGUMENT...
	cd "$BATS_TEST_TMPDIR" || return
	[[ -p $ODD ]] || mkfifo "$ODD"
	background cat "$ODD"
	local reader=$!
	wait_until grep -q 'wait_for_partner\|fifo_open' "/proc/$reader/wchan"
	trace_start "$@" -p "$reader"
	: >"$ODD"
	trace_wait
}

@test "an object is in each format as text, and report reads it back" {
	trace_fifo offwake --objects --format json
	local name='a;b <i>\u001b[1m\n\"' format
	assert_jq "$OUT" '.rows | some(.object.name // "" | contains("/'"$name"'"))'
	"$BPFPROF" report -i "$OUT" --format json >again.json
	assert_equal "$(jq -c '[.rows[].object] | sort' again.json)" "$(jq -c '[.rows[].object] | sort' "$OUT")"
	for format in text folded svg html; do
		"$BPFPROF" report -i "$OUT" --format "$format" >"as.$format"
		refute_contains "$(<"as.$format")" $'\e'
	done
	assert_contains "$(<as.text)" "waits for $(realpath .)/a;b <i>"
	assert_matches "$(<as.folded)" "open[^;]*;\[$(realpath .)/a[^;]*b <i>[^;]*\];(entry_SYSCALL|el0)"
	assert_contains "$(<as.svg)" 'b &#60;i&#62;'
	refute_contains "$(cat as.svg as.html)" 'b <i>'
	"$BPFPROF" report -i "$OUT" --format pprof | gunzip | grep -aq object_kind
	trace_fifo offwake --objects --format perfetto
	grep -aq 'a;b <i>' "$OUT"
}

@test "wall has objects only for blocked time, and offwake none unless it is asked" {
	trace_fifo wall --objects --format json
	assert_jq "$OUT" '.rows | map(select(.object)) | every(.state == "blocked")'
	trace_fifo offwake --format json
	assert_jq "$OUT" '.rows | every(has("object") | not)'
}

trace_many() { # ARGUMENT...
	workload_start "$WORKLOADS/objects/many" "${OBJECTS_MANY:-3000}" ${FIFOS:+"$FIFOS"}
	trace_start "$@" -p "$WORKLOAD_PID" --format json
	workload_run
	trace_stop
}

@test "of many peers the slow one is named, and the rest are summed and counted" {
	trace_many offwake --objects
	assert_jq "$OUT" '$truth[0] as $t | .losses as $losses | .rows
		| (map(select(.comm == "server").object | select(.side == "server").name) | unique
			| equals(["tcp 127.0.0.1"])),
		(map(select(any(.user_stack[]; . == "ask") and .state != "R"))
			| (total(.count) | equals($t.waits)),
			(group_by([.user_stack, .kernel_stack]) | every(map(.object.name) | unique | length <= 33)),
			(on("tcp 127.9.9.9:80") | total(.blocked_ns) | at_least($t.slow_ns)),
			(on("[others]") | total(.count) | at_least($t.waits / 2), equals($losses.objects_summed)))'
}

@test "so is the slow one of many files, whose inodes are used again, and no wait is lost" {
	FIFOS=$BATS_TEST_TMPDIR trace_many offwake --objects
	assert_jq "$OUT" '$truth[0] as $t | .rows | map(select(.pid == .tid and .state != "R"))
		| (total(.count) | at_least($t.waits)), (map(select(any(.user_stack[]; . == "visit")))
			| (group_by([.user_stack, .kernel_stack]) | every(map(.object.name) | unique | length <= 33)),
			(on($slow) | (total(.count) | equals(1)), (total(.blocked_ns) | at_least($t.slow_ns))),
			(on("[others]") | total(.count) | at_least($count / 2)))' \
		--arg slow "$BATS_TEST_TMPDIR/slow" --argjson count "${OBJECTS_MANY:-3000}"
}

@test "why too names the slow peer among many, in few rows" {
	trace_many why
	assert_jq "$OUT" '$truth[0] as $t | (.objects_summed | at_least(1000)), (.rows + .idle
		| (on("tcp 127.9.9.9:80") | total(.blocked_ns) | at_least($t.slow_ns)),
		(map(select(.function == "ask").object.name) | unique | length | between(2; 40)))'
}

@test "the children of a build share their rows" {
	use_run
	"$BPFPROF" why -o "$OUT" --format json -- \
		sh -c 'for i in $(seq 40); do x=$(sleep 0.001); sleep 0.001; done' 2>"$ERR"
	assert_jq "$OUT" '.rows + .idle | map(select(.comm == "sh").object)
		| (map(select(.kind == "process").name) | unique - ["sh", "seq"] | equals(["sleep"])),
		(map(select(.kind == "pipe").name) | unique | some(. == "[several]"), (length | at_most(2)))'
}
