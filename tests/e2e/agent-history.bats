#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016,SC2034 # jq's variables, and those of the helpers
#
# What the agent's history answers, over HTTP and from a copy of its directory.

load ../lib/common
load ../lib/pmu
load ../lib/agent

setup() {
	use_run
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
	stop_started
	remove_cgroups
}

remember() { agent_start --collect waits --data-dir history "$@"; }
header() { curl -sSf -D - -o /dev/null "${@:2}" | tr -d '\r' | sed -n "s/^$1: //p"; }
ASLEEP='.rows | map(select(.wait_kind == "sleep")) | total(.blocked_ns)'

@test "a range has what happened in it, after a restart and on a copy, and the gap is stated" {
	local began ended stopped path
	workload_start "$STALL" naps
	remember -p "$WORKLOAD_PID" --step 0.2
	began=$EPOCHREALTIME
	workload_run
	ended=$EPOCHREALTIME
	trace_stop TERM
	stopped=$EPOCHREALTIME
	remember -p "$WORKLOAD_PID" --step 0.2
	for path in "from=$began&to=$ended" "FROM=$(date -d "@$began" -Ins | tr , .)" seconds=10m; do
		fetch "/?format=json&$path"
		assert_jq "$BODY" "$ASLEEP"' | within($truth[0].blocked_ns; 5)'
	done
	fetch "/?format=json&from=$began"
	assert_jq "$BODY" 'def unix: (.[:19] + "Z" | fromdate) + ("0" + .[19:-1] | tonumber);
		(.covered.from | unix | between($began - 0.5; $began + 0.1)), (.gaps | length | equals(1)),
		(.gaps[0] | (.from | unix | between($ended; $stopped)), (.to | unix | at_least($stopped)))' \
		--argjson began "$began" --argjson ended "$ended" --argjson stopped "$stopped"
	fetch "/?format=json&from=$stopped"
	assert_jq "$BODY" "$ASLEEP | equals(0)"
	fetch '/?format=json&from=1&to=2'
	assert_jq "$BODY" '[.rows, .covered, (.gaps | length)] | equals([[], null, 1])'

	trace_stop TERM
	cp -r history copy
	"$BPFPROF" report -i copy --from "$began" --to "$ended" --format json >"$OUT"
	assert_jq "$OUT" "$ASLEEP"' | within($truth[0].blocked_ns; 5)'
	"$BPFPROF" report -i copy --view why --format json >"$OUT"
	# An answer is a report like any other.
	"$BPFPROF" report -i copy --format json | "$BPFPROF" report -i - --format folded | grep -q ^stall
	JQ_LIBRARY=why assert_jq "$OUT" '[.rows[], .idle[] | select(.cause.kind == "timer")]
		| total(.blocked_ns) | within($truth[0].blocked_ns; 5)'
}

@test "pid, name and cgroup narrow each view" {
	local one view
	make_cgroups a/below ab
	cp "$(command -v sleep)" other
	background "${IN_CGROUP[@]}" "$CGROUP/a/below" sleep 600
	one=$!
	wait_until has_line "/proc/$!/stat" "$! (sleep) S"
	background "${IN_CGROUP[@]}" "$CGROUP/ab" ./other 600
	wait_until has_line "/proc/$!/stat" "$! (other) S"
	remember --cgroup "$CGROUP"
	names() { fetch "$1" && jq -c '[.rows[], .idle[]? | .comm] | unique' "$BODY"; }
	for view in / /why; do
		assert_equal "$(names "$view?format=json")" '["other","sleep"]'
		assert_equal "$(names "$view?format=json&pid=$one")" '["sleep"]'
		assert_equal "$(names "$view?format=json&comm=other")" '["other"]'
		assert_equal "$(names "$view?format=json&cgroup=/${CGROUP##*/}/a")" '["sleep"]'
		assert_equal "$(names "$view?format=json&comm=other&pid=$one")" '[]'
	done
}

@test "a wait that goes on counts in why each time, as far as it lies in the range" {
	background sleep 600
	wait_until has_line "/proc/$!/stat" "$! (sleep) S"
	remember -p "$!" --step 0.2
	for _ in {1..8}; do
		fetch '/why?format=json&seconds=0.3'
		assert_jq "$BODY" '.duration_ns as $length | [.rows[], .idle[] | select(.since)]
			| total(.blocked_ns) | within($length; 10)'
	done
}

@test "stalls keep their time, length and cause, however often the agent is scraped" {
	workload_start "$WORKLOADS/stalls/planted" epoll 2000 5 400
	remember -p "$WORKLOAD_PID" --step 0.1
	workload_go
	until has_line "$RUN.log" 'done'; do fetch /metrics; done
	all_are_told() {
		fetch '/stalls?format=json&comm=server'
		JQ_LIBRARY=stalls assert_jq "$BODY" 'planted_are_found($truth; 5)' --slurp
	}
	wait_until all_are_told 2>/dev/null || all_are_told
	assert_metrics '(metric("stalls_total") | at_least(5)), (metric("stall_seconds_total") | at_least(2))'
	fetch '/?format=json&comm=server'
	assert_jq "$BODY" '.rows | map(select(any(.user_stack[]; . == "back_off")).max_ns) | max | at_least(4e8)'
	fetch '/stalls?format=json&comm=nobody'
	assert_jq "$BODY" '.stalls | equals(0)'
}

@test "a deadlock shows in the metrics and in why, and is still there the next day" {
	HANG_LATE=1 workload_start "$WORKLOADS/hangs/hung" "$PWD" crossed
	remember -p "$WORKLOAD_PID" --step 0.2
	assert_metrics 'metric("deadlocks") | equals(0)'
	workload_run
	wait_until metrics_say '(metric("deadlocks") | equals(1)), (metric("lock_wait_seconds_total") | at_least(0.1))'
	trace_stop TERM
	run -4 "$BPFPROF" report -i history --view why --format json --strict -o "$OUT"
	JQ_LIBRARY=hangs assert_jq "$OUT" '(cycles | equals([["ab", "ba"]])),
		([.deadlocks[0][].object.name] | sort | equals(["first_lock", "second_lock"]))'
}

@test "a short life's one wait has its kind and its stack under the lowest ceiling" {
	make_cgroups .
	remember --cgroup "$CGROUP" --max-overhead 0.0001 --no-pauses
	wait_until metrics_say 'metric("stack_share_ratio") | at_most(0.01)'
	"${IN_CGROUP[@]}" "$CGROUP" bash -c 'for _ in {1..50}; do sleep 0.02; done'
	assert_metrics 'metric("blocked_seconds_total"; [is("kind"; "sleep")]) | at_least(0.95)'
}

@test "under the ceiling, why puts the time that it cannot explain where the profile has it" {
	workload_start "$STALL" hiccups
	remember -p "$WORKLOAD_PID" --max-overhead 0.0001 --no-pauses
	wait_until metrics_say 'metric("stack_share_ratio") | at_most(0.01)'
	workload_run
	trace_stop TERM
	"$BPFPROF" report -i history --format json -o profile
	"$BPFPROF" report -i history --view why --format json -o "$OUT"
	assert_jq "$OUT" 'def stackless: map(select(.user_stack == ["[not sampled]"])) | total(.blocked_ns);
		[.rows[], .idle[] | select(.cause.name == "not sampled")]
		| some(any(.user_stack[]; . == "read")), (stackless | equals($profile[0].rows | stackless))' \
		--slurpfile profile profile
}

@test "downloads have a name, and replies are gzipped on request" {
	background sleep 600
	remember -p "$!" --host 'db "1"'
	assert_matches "$(header Content-Disposition "$URL/why?format=json&download=1")" \
		'^attachment; filename="why-db__1_-20[0-9]{6}T[0-9]{6}Z\.json"$'
	assert_matches "$(header Content-Disposition "$URL/?format=pprof")" 'filename="offwake-.*\.pb\.gz"$'
	assert_equal "$(header Content-Encoding "$URL/")" ''
	assert_equal "$(header Content-Encoding "$URL/" -H 'Accept-Encoding: gzip;q=0')" ''
	curl -sSf -H 'Accept-Encoding: br, GZIP' "$URL/?format=folded" | gunzip | grep -q '^sleep;'
	curl -sSf -H 'Accept-Encoding: gzip' "$URL/metrics" | gunzip | promtool check metrics
}

@test "what cannot be answered as it was asked is refused" {
	refused() { request "$1" && assert_answer 400 "$2"; }
	background sleep 600
	remember -p "$!"
	refused '/?form=1' "unknown parameter 'form'"
	refused '/why?from=03:12' 'give Unix seconds, or a time with its zone'
	refused '/stalls?from=20&to=10' 'from is not before to'
	refused '/?from=1&to=2&seconds=1' 'one too many'
	refused '/?pid=1&PID=2' 'given twice'
	refused '/why?format=pprof' pprof
	assert_refused 2 --view "$BPFPROF" report -i history --view wall
	assert_refused 2 directory "$BPFPROF" report -i /dev/null --from 1
	assert_refused 1 'name the --data-dir of an agent' "$BPFPROF" report -i .
}

@test "the manual's queries run, and the views add up to what was written" {
	simulate 100 1800
	python3 - "$REPO/docs/history.md" >"$OUT" <<'END'
import json, re, sqlite3, sys
db = sqlite3.connect("file:history/history.db?mode=ro", uri=True)
manual = open(sys.argv[1]).read()
names = [row[0] for table, in db.execute("SELECT name FROM sqlite_schema WHERE name NOT LIKE '%_by_%' AND sql != ''")
         for row in [(table,), *db.execute("SELECT name FROM pragma_table_info(?)", [table])]]
print(json.dumps({
    "rows": [len(db.execute(query).fetchall()) for query in re.findall(r"```sql\n(.*?)```", manual, re.S)],
    "undocumented": [name for name in names if f"`{name}`" not in manual],
    "sums": db.execute("SELECT (SELECT sum(blocked_ns) FROM waits), (SELECT sum(ns) FROM causes),"
                       " (SELECT sum(count) FROM kwork), (SELECT count(*) FROM stalls)").fetchone()}))
END
	assert_jq "$OUT" '(.rows | (length | at_least(2)), every(. > 0)), (.undocumented | equals([])),
		(.sums | equals($truth | [total(.blocked_ns), total(.blocked_ns), length * 3000, total(.stalls)]))'
}
