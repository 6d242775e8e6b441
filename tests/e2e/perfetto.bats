#!/usr/bin/env bats
# runs-on: host
#
# Timelines in Perfetto's own trace processor, which `scripts/setup test` installs where it can.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/views
load ../lib/perfetto

@test "the trace processor finds each made-up slice, stack and arrow, and has no complaint" {
	"$WORKLOADS/views/timeline" >made.pftrace
	ask made.pftrace "$COMPLAINTS" \
		'select name, ts, dur from slice where track_id in
			(select thread_track.id from thread_track join thread using (utid) where tid = 11)
			order by ts, id' \
		'select thread.name, process.name from thread join process using (upid) where tid = 11' \
		"select a.name, extract_arg(a.arg_set_id, 'debug.user_stack'), b.name, b.ts from flow
			join slice a on a.id = slice_out join slice b on b.id = slice_in order by b.ts"
	assert_jq "$OUT" '(.[0] | equals([])),
		(.[1] | equals([["running", 100, 100], ["blocked", 200, 100], ["runnable", 300, 50],
			["running", 350, 50], ["runnable", 400, 50], ["blocked", 450, 50],
			["runnable", 500, 0], ["blocked", 600, 100]])),
		(.[2] | equals([["reader", "app"]])),
		(.[3] | equals([["wakeup", "send\nmain", "runnable", 300], ["wakeup", null, "runnable", 500]]))'
}

@test "it takes a live timeline whole, as the tests' own decoder does, and names processes after exec" {
	"$BPFPROF" wall -o live.pftrace -- sh -c 'sleep 0.1 | cat' 2>"$ERR"
	ask live.pftrace "$COMPLAINTS" \
		"select count(*), sum(dur) from slice where name in ('running', 'runnable', 'blocked')" \
		'select count(*) from flow' 'select name from process where pid != 0 order by name'
	perfetto live.pftrace >decoded
	assert_jq "$OUT" '(.[0] | equals([])), (.[2][0][0] | at_least(1), equals($own[0].arrows | length)),
		(.[3] | flatten | (length | equals(3)), some(. == "sleep")),
		(.[1][0] | equals($own[0].slices | map(select(.name | IN("running", "runnable", "blocked")))
			| [length, total(.end_ns - .start_ns)]))' --slurpfile own decoded
}
