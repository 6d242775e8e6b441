#!/usr/bin/env bats
# runs-on: host
#
# The views of live traces, and the timeline. report.bats has what a saved file can show.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/views

# The demo's threads: one sleeps ten times for 0.1 s in my_slow_f(), and the other waits for it.
trace_demo() { # COMMAND FILE [OPTION...]
	"$BPFPROF" "$1" -o "$2" "${@:3}" -- "$WORKLOADS/demo" 2>"$ERR" || fail "$(<"$ERR")"
}

@test "a timeline has each state in order, arrows from wakers, and no overlap" {
	"$WORKLOADS/views/timeline" >made.pftrace
	perfetto made.pftrace >"$OUT"
	assert_jq "$OUT" '(.slices | map(select(.tid == 11) | [.name, .start_ns, .end_ns]) | equals([
			["running", 100, 200], ["blocked", 200, 300], ["runnable", 300, 350],
			["running", 350, 400], ["runnable", 400, 450], ["blocked", 450, 500],
			["runnable", 500, 500], ["blocked", 600, 700]])),
		(.arrows | map([.from.tid // .from.track, .from.args.user_stack, .to.tid, .to.start_ns])
			| equals([[10, ["send", "main"], 11, 300], ["[timer]", null, 11, 500]])),
		(.slices | some([.comm, .process, .args.user_stack] == ["reader", "app", ["receive", "main"]]),
			(map(select(.group == "Threads without ids") | [.track, .args.user_stack[0], .end_ns])
			| equals([300, 400, 600] | map(["a\\x0a\\xff", "x\\x0ay", .]))))'
}

@test "offwake draws a flame graph by the file's extension" {
	trace_demo offwake demo.svg
	svg_frames demo.svg >"$OUT"
	assert_jq "$OUT" 'some(.label == "my_slow_f"), some(.label == "read_config"), some(.label == "[timer]")'
}

@test "formats of one report refuse --interval, and binary ones a terminal" {
	assert_refused 2 "html holds one report" "$BPFPROF" offwake --interval 1 -o x.html -- true
	run -2 script -qec "$BPFPROF report -i $DATA/wall.json --format pprof" /dev/null
	assert_contains "$output" "add -o FILE.pprof"
}

@test "offwake's timeline has every sleep and every wait for the lock, each with its arrow" {
	trace_demo offwake demo.pftrace
	perfetto demo.pftrace >"$OUT"
	assert_jq "$OUT" 'def blocked_in($function):
			[.slices[] | select(.name == "blocked" and any(.args.user_stack[]?; . == $function))];
		def length_ns: .end_ns - .start_ns;
		(blocked_in("my_slow_f") | map(select(.args.wait_kind == "sleep"))
			| (length | between(8; 10)), every(.comm == "reloader"), (total(length_ns) | at_least(7e8))),
		(.arrows | some(.from.track == "[timer]" and .to.comm == "reloader"),
			some(.from.comm == "reloader" and .to.comm == "demo"
				and any(.from.args.user_stack[]?; . == "reload_config")),
			every(.from.start_ns <= .to.start_ns and .to.name == "runnable")),
		(blocked_in("read_config") | some(.args.wait_kind == "lock" and .args.waker == "reloader")),
		(.slices | some(.name == "running" and .comm == "reloader"))'
}

@test "pprof has the program's mapping with its build id, and offsets that addr2line agrees with" {
	local id start address
	trace_demo offwake demo.pb.gz
	pprof -raw demo.pb.gz >raw
	id=$(readelf -n "$WORKLOADS/demo" | sed -n 's/.*Build ID: //p')
	assert_matches "$(<raw)" "Mappings.1: (0x[0-9a-f]+)/[^ ]* $(realpath "$WORKLOADS/demo") $id"
	start=${BASH_REMATCH[1]}
	assert_matches "$(<raw)" "(0x[0-9a-f]+) M=1 my_slow_f"
	address=$(printf %x $((BASH_REMATCH[1] - start)))
	assert_equal "$(addr2line -fe "$WORKLOADS/demo" "$address" | head -n 1)" my_slow_f
	assert_matches "$(<raw)" "libc.so.6 [0-9a-f]{40}"
	assert_contains "$(<raw)" "[kernel.kallsyms]"
}

@test "what wall and why save reads back, and why's chain becomes a stack" {
	trace_demo wall wall.json
	report -i wall.json --format json >"$OUT"
	assert_jq "$OUT" 'def sums: .rows | group_by([.tid, .state]) | map(total(.ns));
		sums | equals($old[0] | sums)' --slurpfile old wall.json
	assert_equal "$(report -i wall.json | grep -cE '^(demo|reloader) ')" 2
	trace_demo why why.json
	report -i why.json --format json | diff why.json -
	assert_matches "$(report -i why.json --format folded)" ';read_config;[^ ]*;--;[^ ]*reloader'
}
