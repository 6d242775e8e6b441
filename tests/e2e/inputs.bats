#!/usr/bin/env bats
# runs-on: host
#
# Files as people keep them and as other tools write them, and what --top keeps of them.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/views

replay() { "$BPFPROF" pmu-sched-audit --format json --replay "$@" 2>"$ERR"; }

# More than one buffer of them, with a name in which UTF-16 needs a pair and JSON an escape.
write_records() { # FILE
	jq -nc '{op: "event", id: 7, cpu: 2, type: 0, config: 1}, (range(600) |
		{op: "stop", time_ns: (2 * . + 1), id: 7, cpu: 2, idx: 0, reason: "open",
		 culprit: {pid: 99, comm: "\ud83d\udd25}\"\\"}},
		{op: "start", time_ns: (2 * . + 2), id: 7, cpu: 2, idx: 0})' >"$1"
}

write_forms() { # FILE
	gzip -c "$1" >form.gzip
	{ head -n 1 "$1" | gzip && tail -n +2 "$1" | gzip; } >form.joined
	jq . "$1" >form.laid-out
	jq -s . "$1" >form.list
	jq . "$1" | sed 's/$/\r/' | iconv -t UTF-16 >form.wide
	{ printf '\376\377' && iconv -f UTF-8 -t UTF-16BE "$1"; } | gzip >form.wide-gzip
}

@test "report and --replay read the same forms of a file" {
	local form
	write_records records
	replay records >expected
	assert_jq expected '.rows[0].stops | equals(600)'
	write_forms records
	for form in form.*; do
		replay - <"$form" | cmp - expected
	done
	jq -c . "$DATA/waits.json" >waits
	write_forms waits
	for form in form.*; do
		report -i "$form" --format folded | diff "$DATA/waits.folded" -
	done
	gzip -c "$DATA/waits.folded" | report -i - --format folded | diff "$DATA/waits.folded" -
}

@test "both name what is wrong with a file" {
	local cause file
	gzip <"$DATA/waits.json" | head -c 12 >cut.gz
	printf '\377\376\0\330\0\330' >broken-pair
	xz <"$DATA/waits.json" >packed
	report -i "$DATA/waits.json" -o page.html
	report -i "$DATA/waits.json" -o waits.pprof
	{ echo 'Tracing waits...' && jq -c '{schema} + .' "$DATA/waits.json"; } >with-stderr
	{ echo 'Tracing waits...' && cat "$DATA/waits.json"; } >laid-out-with-stderr
	while read -r file cause; do
		assert_refused 1 "$cause" "$BPFPROF" report -i "$file"
		assert_refused 1 "$cause" "$BPFPROF" pmu-sched-audit --replay "$file"
	done <<-'END'
		cut.gz the gzip data is cut short
		broken-pair not valid UTF-16
		packed compressed with xz
		page.html an HTML page
		waits.pprof go tool pprof
		with-stderr messages from stderr
		laid-out-with-stderr messages from stderr
	END
	write_records records
	assert_refused 1 "--replay" "$BPFPROF" report -i records
	jq -s . "$DATA/waits.json" | head -n -1 >open-list
	assert_refused 1 "is cut short" "$BPFPROF" report -i open-list
	report -i "$DATA/waits.json" -o waits.txt
	assert_refused 1 "text cannot be read back" "$BPFPROF" report -i waits.txt
}

@test "records before the damage in a gzip file are still judged" {
	write_records records
	{ head -n 601 records | gzip && tail -n +602 records | gzip | head -c 12; } >cut.gz
	run -1 replay cut.gz
	assert_contains "$(<"$ERR")" "line 602: the gzip data is cut short"
	assert_equal "$(jq '.rows[0].stops' <<<"$output")" 300
}

@test "an odd line of a folded file is counted, and the others are read" {
	printf '%s\n' 'Tracing off-CPU time... Hit Ctrl-C to end.' 'a;f 7' 'a;g;-- 31' 'a;h 1.5e+03' 'a;cut' >odd
	report -i odd --format json >"$OUT"
	assert_jq "$OUT" '(.losses | equals({bad_folded_lines: 2})),
		(.rows | map([.blocked_ns, .waker.name]) | equals([[1.5e6, ""], [31e3, "unknown"], [7e3, ""]]))'
	assert_contains "$(<"$ERR")" "line 1, where 'end.' is not a count"
	run -4 report -i odd --strict
}

@test "a folded difference is read with --counts 2, and is never taken for a profile" {
	report -i "$DATA/waits.json" --diff "$DATA/earlier.folded" -o both.folded
	assert_refused 1 "add --counts 2" "$BPFPROF" report -i both.folded
	report -i both.folded --counts 2 --format folded | diff both.folded -
	assert_contains "$(report -i both.folded --counts 2)" "went from 6.00 s to 8.00 s"
	head -n 1 both.folded | report -i - >/dev/null
	assert_contains "$(<"$ERR")" "add --counts 2"
	printf 'worker 1 20\nworker 2 10\n' >pool
	report -i pool --counts 1 --format folded | diff pool -
}

# The two workers' rows are one stack of 3.5 s, and that of 500 ms is left out.
@test "--top keeps the same stacks in every format, and says what it left out" {
	local format top=(-i "$DATA/waits.json" --top 2) said="--top 2 left out 1 stack, with 500 ms."
	for format in json folded html svg pprof; do
		report "${top[@]}" --format "$format" >"out.$format"
		assert_contains "$(<"$ERR")" "$said"
	done
	assert_matches "$(report "${top[@]}")" "50.0% 4.00 s.*43.8% 3.50 s.*500 ms in 1 smaller"
	assert_jq out.json '(.rows | map([.comm, .pid, .tid, .blocked_ns + .runq_ns])[1:]
		| equals([["worker", 400, 0, 3.5e9]])), (.remarks | some(. == $said))' --arg said "$said"
	head -n 2 "$DATA/waits.folded" | diff - out.folded
	assert_matches "$(pprof -top -unit ms out.pprof)" "$said.*Total samples = 7500ms"
	assert_matches "$(<out.svg)" "threads spent 8.00 s.*all: 7.50 s.*$said"
	assert_contains "$(<out.html)" "$said"
	refute_contains "$(<out.html)" compress
}

@test "--top keeps the same changes, and the same rows of a table, in every format" {
	local both=(-i "$DATA/waits.json" --diff "$DATA/earlier.folded" --top 2)
	assert_equal "$(report "${both[@]}" --format folded | cut -d ';' -f 1 | xargs)" "worker janitor"
	assert_contains "$(<"$ERR")" "left out 2 stacks that changed less"
	report "${both[@]}" -o diff.svg
	assert_contains "$(<diff.svg)" "went from 6.00 s to 8.00 s"
	refute_contains "$(<diff.svg)" client
	jq -nc '{schema: 1, command: "stat", rows: [{event: "a"}, {event: "b"}, {event: "c"}]}' >stat.json
	assert_equal "$(report -i stat.json --top 1 --format json | jq -c .rows)" '[{"event":"a"}]'
	assert_contains "$(<"$ERR")" "left out 2 rows"
	assert_matches "$(report -i stat.json --top 1)" $'event\na$'
}
