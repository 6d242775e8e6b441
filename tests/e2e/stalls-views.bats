#!/usr/bin/env bats
# runs-on: host
#
# Stalls as a page and a timeline, and read back; and the distributions of --hist.
# shellcheck disable=SC2016,SC2034

load ../lib/common
load ../lib/perfetto

JQ_LIBRARY=stalls

setup_file() {
	use_run saved
	"$BPFPROF" stalls -o "$OUT" --format json -- "$WORKLOADS/stalls/planted" epoll 500 5 >"$TRUTH" 2>"$ERR"
}

setup() {
	SAVED=$BATS_FILE_TMPDIR/saved.out
	use_run
	cd "$BATS_TEST_TMPDIR" || return
}

@test "a stall's lanes are those of its path, and its own covers it" {
	assert_jq "$SAVED" 'ended("server") | every(.lanes[0].tid == .tid),
		every(. as $stall | .lanes[0].segments | .[0].start_ns <= $stall.start_ns
			and (last | end_ns) == ($stall | end_ns) and total(.duration_ns) == (last | end_ns) - .[0].start_ns),
		(map(select(.function == "read_cache")) | every([.lanes[].comm] | index("refiller") and (index("helper") | not))),
		(map(select(.function == "back_off")) | every(.lanes | length == 1))' --slurp
}

@test "the timeline has each stall, and only the threads on their paths" {
	jq -c 'select(.event != "stall" or .function == "read_cache")' "$SAVED" >one.json
	"$BPFPROF" report -i one.json -o one.pftrace 2>"$ERR"
	ask one.pftrace "$COMPLAINTS" \
		"select ts, dur from slice join track on track_id = track.id where track.name = 'Stalls'" \
		"select thread.name, extract_arg(arg_set_id, 'debug.function') from slice
			join thread_track on track_id = thread_track.id join thread using (utid)
			where slice.name = 'blocked' order by dur desc"
	assert_jq "$OUT" '(.[0] | equals([])), (.[1] | equals([$stall[0] | [.start_ns, .duration_ns]])),
		(.[2] | some(. == ["refiller", "refill_cache"]), some(. == ["server", "read_cache"]),
			every(.[0] != "helper"))' --slurpfile stall one.json
}

@test "a live run writes a page and a timeline" {
	"$BPFPROF" stalls -o live.html -- "$WORKLOADS/stalls/crowds" convoy 2>"$ERR"
	assert_contains "$(<live.html)" '<section class="stall" id="stall-41">'
	"$BPFPROF" stalls -o live.pftrace -- "$WORKLOADS/stalls/crowds" convoy 2>"$ERR"
	grep -aq rebuild_table live.pftrace
}

@test "names stay text in the page and the terminal" {
	jq -c 'walk(if type == "string" and (test("^(stall|stalls|summary|20.*Z)$") | not)
		then . + "\"><img src=x>\u001b[1m" else . end)' "$SAVED" >odd.json
	"$BPFPROF" report -i odd.json -o odd.html 2>"$ERR"
	"$BPFPROF" report -i odd.json -o odd.txt 2>"$ERR"
	assert_contains "$(<odd.html)" 'img src=x'
	refute_contains "$(<odd.html)" '<img'
	refute_contains "$(cat odd.html odd.txt)" $'\e'
}

@test "report reads the file however it is laid out, and names a line that is no stall" {
	"$BPFPROF" report -i "$SAVED" >plain.txt 2>"$ERR"
	assert_matches "$(<plain.txt)" 'was away from its event loop for .* computing in handle > parse_everything'
	{ printf '\xef\xbb\xbf' && jq . "$SAVED" | sed 's/$/\r/'; } >pretty.json
	assert_equal "$("$BPFPROF" report -i pretty.json 2>"$ERR")" "$(<plain.txt)"
	run -4 "$BPFPROF" report -i "$SAVED" --strict
	{ echo '{"event": "stall"}' && cat "$SAVED"; } >bad.json
	run -1 "$BPFPROF" report -i bad.json
	assert_matches "$output" 'bad.json.*1.*no stall'
}

naps() { # COMMAND OPTION...
	"$BPFPROF" "$@" --hist -- /usr/bin/python3 -c \
		'import time; list(map(time.sleep, (0.009, 0.009, 0.009, 0.14)))' 2>"$ERR"
}

@test "--hist gives each row of offwake and of why the distribution of its waits" {
	local command
	for command in offwake why; do
		naps "$command" -o "$OUT" --format json
		assert_jq "$OUT" '.rows + (.idle // [])
			| (map(select(.histogram)) | every(.count == (.histogram | total(.count)))),
			(map(select(.wait_kind == "sleep").histogram[] | select(.count > 0))
				| (map(select(.from_ns >= 8388608)) | total(.count) | equals(4)),
				some(.from_ns >= 134217728), every(.below_ns == 2 * .from_ns))'
	done
	naps offwake -o "$OUT" --format json
	assert_matches "$("$BPFPROF" report -i "$OUT")" '[0-9]+ ms to [0-9]+ ms +1  #'
	run -2 "$BPFPROF" offwake --hist -o no.svg -- true
}
