#!/usr/bin/env bats
# runs-on: host
#
# Durations, lists of ids and output files, as people type them.

load ../lib/common

setup() { cd "$BATS_TEST_TMPDIR" || return; }

convert() { "$BPFPROF" report -i "$REPO/tests/data/views/waits.json" "$@"; }

@test "every tracing command takes a positional duration, once" {
	local command
	for command in offwake why stalls wall kwork 'kwork top' throttle pmu-sched-audit stat 'spe record' agent; do
		# shellcheck disable=SC2086
		assert_refused 2 'the duration is given twice, as 5m and 2' "$BPFPROF" $command 5m -D 2
	done
	run -0 "$BPFPROF" stat -p $$ 50ms
	assert_contains "$output" 'for 0.05 s'
}

@test "ids with spaces between them get a hint" {
	background sleep 600
	local other=$!
	assert_refused 2 "join the ids with commas: -p $$,$other" "$BPFPROF" offwake -p $$ "$other" -D 1
	assert_refused 2 "join the ids with commas: -t $$,$other" "$BPFPROF" offwake 1 -t $$ "$other"
	trace_start stat -p $$ "$other"
	trace_stop
	assert_contains "$(<"$ERR")" "$other is taken as the duration, but is also the id of "
	run -0 "$BPFPROF" stat -p $$ 1 -- true
	refute_contains "$output" 'join the ids'
}

@test "extensions count in any letter case, and .gz compresses" {
	local pair file
	for pair in a.JSON:json a.jsonl:json a.Json.GZ:json a.HTML:html a.folded.gz:folded a.txt.gz:text \
		a.log:text plain:text; do
		file=${pair%:*}
		run -0 convert -o "$file"
		refute_contains "$output" extension
		[[ ${file,,} != *.gz ]] || gzip -t <"$file"
		gzip -dcf <"$file" | cmp - <(convert --format "${pair#*:}")
	done
	for file in a.pb a.PB.gz a.pprof.gz; do
		convert -o "$file"
		convert --format pprof | cmp - "$file"
	done
	"$BPFPROF" stat -o live.json.gz -- true
	assert_equal "$(gzip -dc live.json.gz | jq -r .command)" stat
}

@test "a near miss is not silently text" {
	local file
	for file in a.jsno a.json.zst a.gz json; do
		run -0 convert -o "$file"
		assert_contains "$output" "$file has no extension of a known format, so it gets text"
	done
	run -0 convert -o a.jsno --format json
	refute_contains "$output" extension
}

@test "-o keeps an existing file's owner, group and mode, or says that it cannot" {
	install -m 660 -o 65534 -g 65533 /dev/null theirs.json
	convert -o theirs.json
	assert_equal "$(stat -c '%u %g %a' theirs.json) $(jq .schema theirs.json)" '65534 65533 660 1'
	run -0 setpriv --bounding-set -chown "$BPFPROF" report -i theirs.json -o theirs.json
	assert_contains "$output" 'theirs.json will change its owner'
}
