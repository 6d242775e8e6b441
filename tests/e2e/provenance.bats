#!/usr/bin/env bats
# runs-on: host
#
# Reports say when, where and of what, on one clock.
# shellcheck disable=SC2016

load ../lib/common

export TZ=IST-5:30
DATA=$REPO/tests/data/views
HOSTILE='</p><b>'
# Unix seconds, from RFC 3339.
UNIX='def unix: (.[:19] + "Z" | fromdate) + ("0" + .[19:-1] | tonumber);'

report() { "$BPFPROF" report "$@"; }

# The command prints the time before and after its one sleep.
setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	date +%s.%N >before
	"$BPFPROF" offwake -o live.json -- sh -c 'date +%s.%N; sleep 0.1; date +%s.%N' "$HOSTILE" >during
	date +%s.%N >after
}

setup() { cd "$BATS_FILE_TMPDIR" || return; }

@test "JSON has the clock time, the host and the target" {
	assert_jq live.json "$UNIX"'(.start_time | test("^[-0-9]{10}T[:0-9]{8}\\.[0-9]{9}Z$")),
		((.start_time | unix) as $start | ($start + .duration_ns / 1e9) as $stop |
			[$t[0], $start, $t[1], $t[2], $stop, $t[3]] | equals(sort)),
		(.host | equals($host)), (.target | startswith("command sh -c date"))' \
		--slurpfile t <(cat before during after) --arg host "$(uname -n)"
}

@test "report keeps them in every format, as local time for people" {
	local start heading format
	start=$(jq -r .start_time live.json)
	heading="$(date -d "$start" '+%F %T.%3N') +0530 to "
	assert_equal "$(report -i live.json --format json | jq '[.start_time, .host, .target]')" \
		"$(jq '[.start_time, .host, .target]' live.json)"
	assert_contains "$(report -i live.json | head -n 1)" "$heading"
	for format in html svg; do
		run -0 report -i live.json --format "$format"
		assert_contains "$output" "$heading"
		assert_contains "$output" ", on $(uname -n): command sh"
		refute_contains "$output" "$HOSTILE"
	done
	report -i live.json -o live.pb.gz
	TZ=UTC run -0 go tool pprof -symbolize=none -raw live.pb.gz
	assert_contains "$output" "Time: $(date -u -d "$start" '+%F %T.%N' | sed 's/\.\?0*$//') +0000"
	assert_contains "$output" 'PeriodType: offcpu nanoseconds'
	assert_contains "$output" "Comment: host: $(uname -n)"
}

@test "an older file shows no guess, and a sum only what is true of all its parts" {
	report -i "$DATA/waits.json" --format json >old.json
	assert_jq old.json '[.start_time, .host, .target] | equals([null, null, null])'
	assert_matches "$(report -i old.json)" '^In '
	jq -c '., (.start_ns += .duration_ns | .target = "other")' live.json | report -i - -o joined.json
	assert_jq joined.json '[.start_time, .host, .target] | equals($live[0] | [.start_time, .host, null])' \
		--slurpfile live live.json
	cat live.json live.json | report -i - -o twice.json
	assert_jq twice.json '.start_time | equals(null)'
	jq '.start_time = "yesterday"' live.json >bad.json
	assert_refused 1 '"start_time" is not a time' "$BPFPROF" report -i bad.json
}

@test "a timeline ties its clock to clock time" {
	local before=$EPOCHREALTIME
	"$BPFPROF" offwake -o nap.pftrace -- sleep 0.01
	"$TESTS_LIB/perfetto.py" nap.pftrace >nap.json
	assert_jq nap.json '.clocks[0] as [$own, $real] | ([$own, $real] | map(.clock_id) | equals([6, 1])),
		([$before, $real.timestamp / 1e9, now] | equals(sort)),
		(.slices | some(.start_ns == $own.timestamp and .args.target == "command sleep 0.01"))' \
		--argjson before "$before"
}

@test "kwork's events and intervals can be lined up with a log" {
	local before=$EPOCHREALTIME
	"$BPFPROF" kwork timehist --interval 0.1 300ms -o kwork.json
	assert_jq kwork.json "$UNIX"'some(.event == "run"), some(.target == "everything"),
		(.[-1].start_time | unix | . > $before and . < now),
		(map((.start_time | unix) - .start_ns / 1e9) | max - min < 0.001)' --slurp --argjson before "$before"
	assert_matches "$(report -i kwork.json)" " \+0530 to [:.0-9]+, on $(uname -n): everything"
	run -0 "$BPFPROF" kwork timehist 300ms
	assert_matches "$output" 'CLOCK AT START.* [0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{6}'
}

@test "in a time namespace, waits are whole and times are the kernel's" {
	local offset start
	unshare --time true || skip "this kernel has no time namespaces"
	for offset in 100000 -5; do
		start=$EPOCHREALTIME
		unshare --time --monotonic "$offset" --fork "$BPFPROF" offwake -o shifted.json -- sleep 0.1
		assert_jq shifted.json "$UNIX"'(.rows | map(.blocked_ns + .runq_ns) | add) as $ns |
			($ns >= 99e6 and $ns <= .duration_ns), ([$start, (.start_time | unix), now] | equals(sort)),
			([., $live[0]] | map((.start_time | unix) - .start_ns / 1e9) | max - min < 1)' \
			--slurpfile live live.json --argjson start "$start"
	done
}
