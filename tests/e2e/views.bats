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

@test "a timeline has each state in order, arrows from wakers, and no running time across a loss" {
	"$WORKLOADS/views/timeline" >made.pftrace
	perfetto made.pftrace >"$OUT"
	assert_jq "$OUT" '(.slices | map(select(.tid == 11) | [.name, .start_ns, .end_ns]) | equals([
			["running", 100, 200], ["blocked", 200, 300], ["runnable", 300, 350],
			["running", 350, 400], ["runnable", 400, 450], ["blocked", 450, 500],
			["runnable", 500, 500], ["blocked", 600, 700], ["running", 700, 800]])),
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
