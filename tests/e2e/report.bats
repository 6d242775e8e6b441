#!/usr/bin/env bats
# runs-on: host
#
# Saved files into every format. The files in tests/data/views are small enough to add up by eye.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/views

refused() { # PART CONTENT
	printf '%b' "$2" >input
	assert_refused 1 "$1" "$BPFPROF" report -i input
}

offwake_with() { # ROW
	echo "{\"schema\": 1, \"command\": \"offwake\", \"rows\": [$1]}"
}

@test "JSON becomes folded, with every waker of the chain, and threads summed" {
	report -i "$DATA/waits.json" -o out.folded
	diff "$DATA/waits.folded" out.folded
	assert_contains "$(<"$ERR")" "stack_too_deep=3: stacks lost their root"
	run -4 report -i "$DATA/waits.json" --strict
}

@test "JSON comes back with all that it had" {
	local name
	for name in waits wall; do
		report -i "$DATA/$name.json" --format json >"$OUT"
		assert_jq "$OUT" '. as $new | $old[0] | (del(.rows) | inside($new)),
			(.rows | length | equals($new.rows | length)),
			([.rows, $new.rows] | transpose | every(. as [$a, $b] | $a + $b == $b + $a))' \
			--slurpfile old "$DATA/$name.json"
	done
}

@test "text shows the chain, takes a pool together, and names a CPU limit" {
	run -0 report -i "$DATA/waits.json"
	assert_contains "$output" "In 4.00 s, threads spent 8.00 s off the CPU in 42 waits"
	assert_matches "$output" "woken by  middle  pid 200, tid 201.*and it by backend  pid 300.*and it by \[timer\]"
	assert_matches "$output" "43.8% 3.50 s in 25 waits.*worker  pid 400, 2 threads"
	assert_contains "$output" "held back by its cgroup CPU limit"
}

@test "a wall profile has its states in text and folded, and folded reads back as one" {
	run -0 report -i "$DATA/wall.json"
	assert_matches "$output" "server +10 +10 +2.00 s +1.00 s +50.0% +400 ms +20.0% +600 ms +30.0%"
	assert_matches "$output" "25.0% 1.00 s running.*main > parse"
	report -i "$DATA/wall.json" -o wall.folded
	assert_equal "$(<wall.folded)" "logger;drain;poll;do_syscall_64;schedule;[blocked] 2000000
server;main;parse;[running] 1000000
server;main;commit;fsync;do_syscall_64;io_schedule;[blocked] 600000
server;main;parse;[runnable] 400000"
	report -i wall.folded --format json >"$OUT"
	assert_jq "$OUT" '(.command | equals("wall")), (.rows | map([.state, .ns, .user_stack])
		| equals($old[0].rows | map([.state, .ns, .user_stack])))' --slurpfile old "$DATA/wall.json"
}

@test "folded gives back stacks and wakers, with or without delimiters" {
	report -i "$DATA/waits.json" -d -o delimited.folded
	for file in "$DATA/waits.folded" delimited.folded; do
		report -i "$file" --format folded | diff "$file" -
		report -i "$file" --format json >"$OUT"
		assert_jq "$OUT" 'def names: .user_stack, .kernel_stack, (.waker, .chain[]? | del(.pid, .tid));
			[.rows[] | names] | equals([$old[0].rows[0, 1, 3] | names])' \
			--slurpfile old "$DATA/waits.json"
	done
}

@test "bcc's folded files read: offcputime has no wakers, and stacks may be missing" {
	printf '%s\n' 'Web Content;main;poll;-;sys_poll;schedule 1500' 'kworker/0:1;[Missed User Stack] 20' \
		'a;f;--;[Missed Kernel Stack];swapper/0 3' >bcc.txt
	report -i bcc.txt --format folded | diff bcc.txt -
	report -i - --unit ms --format json <bcc.txt >"$OUT"
	assert_jq "$OUT" '(.rows[0] | [.comm, .blocked_ns, .user_stack, .kernel_stack, .waker.kind]
		| equals(["Web Content", 1.5e9, ["poll", "main"], ["schedule", "sys_poll"], "none"])),
		(.rows[2].waker.name | equals("swapper/0"))'
	run -0 report -i bcc.txt --top 1
	refute_contains "$output" "waker"
	refute_contains "$output" "0 waits"
}

@test "the reports of --interval are added up" {
	jq -c '., .' "$DATA/waits.json" | report -i - --format json >"$OUT"
	assert_jq "$OUT" '[.duration_ns, .losses, (.rows | length), .rows[0].count, .rows[0].max_ns]
		| equals([8e9, {stack_too_deep: 6}, 4, 20, 5e8])'
	assert_contains "$(<"$ERR")" "Adding up the 2 reports"
}

@test "CRLF, a BOM, blank lines, UTF-16 and a missing last newline change nothing" {
	local file form
	jq -c . "$DATA/waits.json" >line.json
	for file in line.json "$DATA/waits.json" "$DATA/waits.folded"; do
		sed 's/$/\r/' "$file" >crlf
		{ printf '\357\273\277' && cat "$file"; } >bom
		sed 's/^/\n  \n/; s/$/ \n/' "$file" >blank
		iconv -t UTF-16 crlf >wide
		printf %s "$(<"$file")" >unended
		for form in crlf bom blank wide unended; do
			report -i "$form" --format folded | diff "$DATA/waits.folded" -
		done
	done
}

@test "a malformed line is named by its number" {
	refused "line 3: 'b;c' stands alone" 'a;b 1\n\nb;c\nd e\n'
	refused "line 2: '1,234' is not a count" 'a 1\r\na;b 1,234\r\n'
	refused "line 1: '-5' is not a count" 'a;b -5\n'
	refused "line 2: a wall profile's lines and others are mixed" 'a;[running] 1\na;b 1\n'
	refused "line 2: the counts add up to more" 'a 9000000000000000\nb 9000000000000000\n'
	refused "line 1: more than 64 wakers" "a$(printf ';--;w%.0s' {1..65}) 1"
	refused "line 2: this is not text" 'a 1\nb\0 1\n'
	refused "line 3: bad JSON" "$(offwake_with)\n\n{\"schema\": 1, \"rows\": [\n$(offwake_with)"
	refused "line 3: bad JSON" '{\n "schema": 1,\n "command": offwake\n}'
	refused "line 2: 'Tracing waits...' is not a JSON object" "$(offwake_with)\nTracing waits...\n"
	refused 'line 2: in row 1, "blocked_ns" is out of range' \
		"\n$(offwake_with '{"comm": "a", "blocked_ns": -1}')"
	refused 'in row 1, "blocked_ns" is missing' "$(offwake_with '{"comm": "a"}')"
	refused '"user_stack" is no list' "$(offwake_with '{"comm": "a", "blocked_ns": 1, "user_stack": "f"}')"
	refused '"kind" is not a kind of waker' \
		"$(offwake_with '{"comm": "a", "blocked_ns": 1, "waker": {"kind": "elf"}}')"
	refused "line 2: a report of wall follows one of offwake" "$(offwake_with)\n$(jq -c . "$DATA/wall.json")"
	refused 'has no "schema"' '{"traceEvents": []}'
}

@test "a newer schema is refused, and the older output stays" {
	jq '.schema = 2 | .rows = "different"' "$DATA/waits.json" >new.json
	echo older >out.html
	assert_refused 1 "schema 2 is newer than schema 1" "$BPFPROF" report -i new.json -o out.html
	assert_equal "$(<out.html)" older
}

@test "what is no saved report is refused at once, with what to do" {
	truncate -s 2G huge
	report -i "$DATA/waits.json" -o waits.pb.gz
	assert_refused 1 "larger than 1 GiB" "$BPFPROF" report -i huge
	assert_refused 1 "this is not text" "$BPFPROF" report -i /dev/zero
	assert_refused 1 "go tool pprof" "$BPFPROF" report -i waits.pb.gz
	assert_refused 1 "cannot read missing: No such file" "$BPFPROF" report -i missing
	assert_refused 1 "name the --data-dir of an agent" "$BPFPROF" report -i .
	assert_refused 2 "-i FILE" "$BPFPROF" report
	assert_refused 2 "trace with --format perfetto" "$BPFPROF" report -i "$DATA/waits.folded" -o t.pftrace
}

@test "an empty profile is one in every format" {
	local format
	: >empty
	for format in json folded html svg pprof; do
		report -i empty --format "$format" >"out.$format"
	done
	assert_contains "$(<"$ERR")" "empty is empty"
	assert_equal "$(report -i out.json)" "No waits."
	assert_equal "$(svg_frames out.svg)" "[]"
	assert_contains "$(pprof -raw out.pprof)" "offcpu/nanoseconds"
}

@test "report needs no privileges" {
	((EUID == 0)) || skip "it has just shown that"
	setpriv --bounding-set -all --inh-caps -all --no-new-privs \
		"$BPFPROF" report -i - --format folded <"$DATA/waits.json" 2>"$ERR" | diff "$DATA/waits.folded" -
}

@test "--diff tells what grew, what is new and what is gone, from JSON against folded" {
	local both=(-i "$DATA/waits.json" --diff "$DATA/earlier.folded")
	run -0 report "${both[@]}"
	assert_contains "${lines[0]}" "went from 6.00 s to 8.00 s: +2.00 s (+33%)"
	assert_matches "${lines[2]}" '\+2.50 s +\+250% +1.00 s +3.50 s +worker +commit +disk +\[irq nvme0q1\]'
	assert_matches "${lines[3]}" '\+500 ms +new .* compress'
	assert_matches "${lines[4]}" '-200 ms +-5% .* client_wait +pipe +middle in middle_reply'
	assert_matches "${lines[5]}" '-800 ms +gone .* janitor'
	report "${both[@]}" --top 2 --format json >"$OUT"
	assert_jq "$OUT" '.rows | map([.comm, .base_ns, .ns, .change_ns])
		| equals([["worker", 1e9, 3.5e9, 2.5e9], ["janitor", 8e8, 0, -8e8]])'
	assert_contains "$(report "${both[@]}" --format folded)" "janitor;sweep;--;[timer] 800000 0"
	report "${both[@]}" -o diff.pprof
	assert_matches "$(pprof -top -cum -unit ms diff.pprof)" " 2500ms [ 0-9.]*%  commit.* -800ms [ 0-9.]*%  sweep"
	report "${both[@]}" -o diff.svg
	svg_frames diff.svg >"$OUT"
	assert_jq "$OUT" 'def redder($name): first((.[] | select(.label == $name)), error("no frame \($name)")).fill | .[1:3] > .[5:7];
		redder("commit"), (redder("client_wait") | not), some(.title == "commit: 3.50 s, 43.8%, +2.50 s")'
}

@test "--diff keeps the base's losses, notes unequal lengths, and wants two of a kind" {
	jq '.duration_ns *= 2' "$DATA/waits.json" >longer.json
	run -0 report -i "$DATA/waits.json" --diff longer.json
	assert_contains "$output" "The base lasted 8.00 s and this profile 4.00 s"
	assert_contains "$(<"$ERR")" "base_stack_too_deep=3"
	assert_refused 2 "two of a kind" "$BPFPROF" report -i "$DATA/wall.json" --diff longer.json
}

@test "svg: widths are times, children stand under parents, and wakers have their own colour" {
	report -i "$DATA/waits.json" -o waits.svg
	svg_frames waits.svg >"$OUT"
	assert_jq "$OUT" 'def frame($name): first((.[] | select(.label == $name)), error("no frame \($name)"));
		(frame("all").width as $all | (frame("client").width / $all | within(0.5; 1)),
			(frame("commit").width / $all | within(3.5 / 8; 1))),
		(frame("compress").x - frame("commit").x | within(1168 * 3.5 / 8; 1)),
		(frame("commit").x | equals(600)),
		([frame("client", "schedule", "middle", "backend", "[timer]").y] | . == unique),
		frame("client_wait").fill != frame("middle_reply").fill,
		frame("backend_reply").fill == frame("middle_reply").fill'
	assert_contains "$(<waits.svg)" "lost: stack_too_deep=3"
}

@test "svg: a wall profile has a colour for each state" {
	report -i "$DATA/wall.json" -o wall.svg
	svg_frames wall.svg >"$OUT"
	assert_jq "$OUT" 'map(select(.label == "main")) | (map(.fill) | unique | length | equals(3)),
		(map(.title) | equals(["main: 600 ms, 15.0%", "main: 400 ms, 10.0%", "main: 1.00 s, 25.0%"]))'
}

@test "go tool pprof reads sums, labels and losses" {
	report -i "$DATA/waits.json" -o waits.pb.gz
	gzip -t waits.pb.gz
	run -0 pprof -top -cum -unit ms waits.pb.gz
	assert_contains "$output" "lost: stack_too_deep=3"
	assert_contains "$output" "Duration: 4s, Total samples = 8000ms"
	assert_matches "$output" " 4000ms 50.00%  client_wait.* 3500ms 43.75%  commit"
	assert_matches "$(pprof -top -cum -sample_index waits -tagfocus tid=402 waits.pb.gz)" " 12 [ 0-9.]*%  work"
	run -0 pprof -tags waits.pb.gz
	assert_matches "$output" 'last_waker: Total 4.0s[^:]*: \[timer\].*unit: Total 4.0s[^:]*: shop.service'
	report -i "$DATA/wall.json" -o wall.pprof
	assert_matches "$(pprof -top -unit ms -sample_index runnable wall.pprof)" " 400ms +100%  parse"
	assert_matches "$(pprof -top -unit ms wall.pprof)" "Type: wall.* 1400ms 35.00%  parse"
}

@test "hostile names stay text in text, JSON, folded, svg and pprof" {
	local format
	for format in text json folded svg pprof; do
		report -i "$DATA/hostile.json" --format "$format" >"out.$format"
	done
	pprof -raw out.pprof >out.raw
	run -1 grep -lP '[\x00-\x08\x0b-\x1f]|\xe2\x80\xae' out.{text,json,folded,svg,raw} "$ERR"
	iconv -f UTF-8 -t UTF-16 out.{text,json,folded,svg,raw} >/dev/null
	assert_contains "$(<out.raw)" 'line\x0abreak'
	assert_equal "$(wc -l <out.folded)" 1
	report -i out.folded --format json >"$OUT"
	for format in out.json "$OUT"; do
		assert_jq "$format" 'def names: .rows[0] | [.comm, .user_stack, .waker.name];
			names | equals($old[0] | names)' --slurpfile old "$DATA/hostile.json"
	done
	svg_frames out.svg >"$OUT"
	assert_jq "$OUT" 'map(.label) | equals(["all", "</script><i id=owned>", "\u20ac\ud83d\udd25",
		"{{data}}", "\\xef\\xbf\\xbf", "\\xe2\\x80\\xaeevil", "\"\u0027&<!--", "-", "--", "\\x5cx41",
		"\\xff\\xc0", "\\x1b]0;title\\x07", "line\\x0abreak", "a;b", "woken by", "ends in 12"])'
}

@test "the reports of table commands come back as text and JSON, and say what else they lack" {
	echo '{"schema": 1, "command": "stat", "duration_ns": 5, "losses": {"gaps": 2}, "rows":' \
		'[{"event": "cycles", "count": 12345, "enabled_ns": 2500000, "owner": {"pid": 7}}]}' >stat.json
	assert_matches "$(report -i stat.json)" "event +count +enabled +owner.pid.cycles +12345 +2.50 ms +7"
	assert_contains "$(<"$ERR")" "gaps=2"
	report -i stat.json --format json | diff stat.json -
	assert_refused 2 "a report of stat, which has no data for html; choose from text, json" \
		"$BPFPROF" report -i stat.json -o stat.html
	assert_refused 2 "no stacks to compare" "$BPFPROF" report -i "$DATA/waits.json" --diff stat.json
}

@test "kwork timehist's events become a timeline, even where they overlap" {
	jq -nc '([0, "outer", 100, 400], [0, "inner", 200, 300], [0, "astride", 350, 500], [1, "TIMER", 100, 150]
		| {event: "run", type: "workqueue", cpu: .[0], name: .[1], start_ns: .[2], end_ns: .[3],
		   delay_ns: 0, kernel_stack: ["leaf", "root"]}),
		{schema: 1, command: "kwork", start_ns: 50, duration_ns: 950, losses: {dropped: 4}, rows: []}' >events.json
	report -i events.json -o events.pftrace
	perfetto events.pftrace >"$OUT"
	assert_jq "$OUT" '.slices | (map(select(.track == "workqueue") | [.group, .name, .start_ns, .end_ns]) | sort
		| equals([["CPU 0", "astride", 350, 500], ["CPU 0", "inner", 200, 300],
			["CPU 0", "outer", 100, 400], ["CPU 1", "TIMER", 100, 150]])),
		some(.args == {delay_ns: 0, kernel_stack: ["leaf", "root"]}),
		some([.name, .args.count, .start_ns, .end_ns] == ["lost: dropped", 4, 50, 1000])'
	head -n 2 events.json >cut.json
	assert_refused 1 "cut short" "$BPFPROF" report -i cut.json
}
