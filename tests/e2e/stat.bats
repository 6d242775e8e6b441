#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016 # jq's variables

load ../lib/common
load ../lib/pmu

setup() { use_run; }

teardown() {
	stop_started
	remove_cgroups
}

count() { "$BPFPROF" stat --format json -o "$OUT" "$@" 2>"$ERR"; }

@test "for a command it agrees with perf stat within 1%, and passes on its status" {
	perf stat -x, -o "$RUN.perf" -e page-faults "$WORKLOADS/toucher" 20000 >/dev/null
	count -e faults -- "$WORKLOADS/toucher" 20000 >/dev/null
	assert_jq "$OUT" '.rows[0] | (.count | within($perf; 1)), (.scaled - .count | equals(0)),
		(.running_ns | at_least(1)), (.enabled_ns - .running_ns | equals(0))' \
		--argjson perf "$(perf_count "$RUN.perf" page-faults)"
	run -7 "$BPFPROF" stat -- sh -c 'exit 7'
	assert_matches "$output" 'task-clock +[0-9.]+ ms +100.0%'
}

@test "for a process it agrees with perf stat within 1%, with and without BPF" {
	local way event
	for way in '' --per-thread; do
		workload_start "$WORKLOADS/toucher" 60000 30000
		trace_start stat --format json -e '{page-faults,task-clock},cs' -p "$WORKLOAD_PID" $way
		perf_watch -e page-faults,task-clock,cs -p "$WORKLOAD_PID"
		workload_run
		perf_stop
		trace_stop
		workload_end
		for event in page-faults task-clock cs; do
			assert_jq "$OUT" 'tolerance as $off | count_of($event) | within($perf; $off)' \
				--arg event $event --argjson perf "$(perf_count "$RUN.perf" $event)"
		done
	done
}

@test "each thread has the faults that getrusage gives it, on whichever CPUs" {
	count -e page-faults --per-thread --per-cpu -- "$WORKLOADS/toucher" 3000 9000 27000 >"$TRUTH"
	assert_jq "$OUT" '(.losses | del(.switch_missed) | equals({})), ($truth | length | equals(3)),
		(tolerance as $off | $truth[] as $told
		| .rows | map(select(.tid == $told.tid)) | (total(.count) | within($told.faults; $off)),
			every(.pid == $told.pid and .comm == "\($told.pages)" and .cpu >= 0))'
}

@test "intervals add up to the whole, with and without BPF" {
	local way
	for way in '' --per-thread; do
		count -e page-faults --interval 0.02 $way -- "$WORKLOADS/toucher" 60000 >"$TRUTH"
		assert_jq "$OUT" '(length | at_least(2)),
			((map(tolerance) | max) as $off
			| map(count_of("page-faults")) | add | within($truth[0].faults; $off))' --slurp
	done
}

@test "--no-inherit keeps a command's threads and leaves out its children" {
	count -e page-faults --no-inherit -- "$WORKLOADS/toucher" 10000 >/dev/null
	assert_jq "$OUT" 'count_of("page-faults") | at_least(10000)'
	count -e page-faults --no-inherit -- sh -c '"$0" 10000; :' "$WORKLOADS/toucher" >/dev/null
	assert_jq "$OUT" 'count_of("page-faults") | at_most(1000)'
}

@test "cgroups agree with perf stat within 1%, take in those below, and keep their names when gone" {
	make_cgroups a/inner b
	local top=${CGROUP##*/} name
	perf_watch -a -e page-faults --for-each-cgroup "$top/a,$top/b"
	trace_start stat --format json -e page-faults --per-cgroup --cgroup "$CGROUP"
	"${IN_CGROUP[@]}" "$CGROUP/a/inner" "$WORKLOADS/toucher" 20000 >/dev/null
	"${IN_CGROUP[@]}" "$CGROUP/a" "$WORKLOADS/toucher" 10000 >/dev/null
	"${IN_CGROUP[@]}" "$CGROUP/b" "$WORKLOADS/toucher" 5000 >/dev/null
	perf_stop
	wait_until rmdir "$CGROUP/a/inner"
	trace_stop
	assert_jq "$OUT" 'tolerance as $off | .rows
		| (map(.cgroup) | equals(["", "/a", "/a/inner", "/b"] | map($top + .))),
		(.[0].count - .[1].count - .[3].count | equals(0)), (.[2].count | within(20100; $off))' \
		--arg top "/$top"
	for name in a b; do
		assert_jq "$OUT" 'tolerance as $off
			| .rows[] | select(.cgroup == $path).count | within($perf; $off)' \
			--arg path "/$top/$name" \
			--argjson perf "$(perf_count "$RUN.perf" page-faults "$top/$name")"
	done
}

@test "--cgroup and --comm each give one total" {
	make_cgroups a
	count -e page-faults --cgroup "$CGROUP" -- sh -c '"$@" 8000; "$5" 4000' - \
		"${IN_CGROUP[@]}" "$CGROUP/a" "$WORKLOADS/toucher" >/dev/null
	assert_jq "$OUT" '.rows | map(.count) | (length | equals(1)), (.[0] | within(8100; 10))'
	count -e page-faults --comm 7000 -- "$WORKLOADS/toucher" 7000 2000 >/dev/null
	assert_jq "$OUT" 'tolerance as $off | count_of("page-faults") | within(7000; $off)'
}

@test "for the machine, each CPU's clock runs as long as the count" {
	count -a -e cpu-clock --per-cpu -- sleep 0.2
	assert_jq "$OUT" '.rows | (length | equals($cpus)),
		every(.count >= 2e8 and (.count / .enabled_ns | near(1; 1)) == true)' \
		--argjson cpus "$(getconf _NPROCESSORS_ONLN)"
}

@test "a process that never runs is not counted, rather than 0" {
	local way
	workload_start "$WORKLOADS/toucher" 100
	wait_until grep -q '^State:.S' "/proc/$WORKLOAD_PID/status"
	for way in '' --comm=toucher; do
		count -e page-faults -p "$WORKLOAD_PID" -D 0.05 $way
		assert_jq "$OUT" '.rows | map([.count, .scaled, .status])
			| equals([[null, null, "not_counted"]])'
	done
}

@test "threads beyond the table's room are a named loss" {
	run -4 count -e cs --per-thread --max-accounts 1 --strict -- "$WORKLOADS/toucher" 100 100
	assert_jq "$OUT" '.losses.accounts_full | at_least(1)'
	assert_contains "$(<"$ERR")" --max-accounts
}

@test "an event that the machine lacks has no count, and alone it ends with exit 3" {
	count -e software/config=999/,cs -- true
	assert_jq "$OUT" '.rows | map([.status, (.count | type)])
		| equals([["not_supported", "null"], ["counted", "number"]])'
	assert_refused 3 'cannot count software/config=999/' "$BPFPROF" stat -e software/config=999/ \
		-- touch "$RUN.ran"
	[[ ! -e $RUN.ran ]]
}

@test "without capabilities it counts a command in user mode, and says what else would need" {
	[[ $(<"$SETTINGS/perf_event_paranoid") == 2 ]] || skip "needs perf_event_paranoid=2"
	local bare=(setpriv --bounding-set -all "$BPFPROF")
	"${bare[@]}" stat -e faults -o "$RUN.json" -- "$WORKLOADS/toucher" 1000 >/dev/null 2>"$ERR"
	assert_jq "$RUN.json" 'count_of("faults:u") | between(1000; 1200)'
	assert_contains "$(<"$ERR")" 'user mode only'
	assert_refused 3 'grant CAP_PERFMON' "${bare[@]}" stat -D 1
}

@test "doctor has a verdict on each of the three, and stat works where there is no PMU" {
	"$BPFPROF" doctor --format json >"$OUT"
	assert_jq "$OUT" '.rows | (["throttle", "pmu-sched-audit"] - map(.feature) | equals([])),
		some(.feature == "stat" and .status != "unavailable")'
}

@test "an unknown name gets near matches" {
	assert_refused 2 "unknown event 'cylces'; did you mean cycles" "$BPFPROF" stat -e cylces
	assert_refused 2 'did you mean page-faults' "$BPFPROF" stat -e cs,pagefault
	assert_refused 2 'did you mean software' "$BPFPROF" stat -e softwar/config=1/
}

@test "with intervals, cgroups that come and go keep their names and their counts" {
	make_cgroups base
	local name
	trace_start stat --format json -e page-faults --per-cgroup --cgroup "$CGROUP" --interval 0.01
	for name in a b a c a; do
		mkdir -p "$CGROUP/$name/inner"
		"${IN_CGROUP[@]}" "$CGROUP/$name/inner" "$WORKLOADS/toucher" 4000 >/dev/null
		wait_until find "$CGROUP/$name" -depth -type d -delete
	done
	trace_stop
	assert_jq "$OUT" 'map(.rows[]) | group_by(.cgroup)
		| (map(.[0].cgroup | ltrimstr($top))
			| equals(["", "/a", "/a/inner", "/b", "/b/inner", "/c", "/c/inner"])),
		  (.[1] | total(.count) | within(12300; 10))' --slurp --arg top "/${CGROUP##*/}"
}

# Both made-up core types are the software PMU, whose event 0 is a clock.
@test "on a hybrid CPU an event is opened on each core type, and is not called multiplexed" {
	(($(nproc) > 1)) || skip "needs two CPUs"
	local tree=$BATS_TEST_TMPDIR/devices cpu=0 type
	for type in cpu_atom cpu_core; do
		mkdir -p "$tree/$type/events"
		echo 1 >"$tree/$type/type"
		echo $((cpu++)) >"$tree/$type/cpus"
		echo config=0 >"$tree/$type/events/cpu-cycles"
	done
	unshare --mount sh -c 'mount --bind "$0" /sys/bus/event_source/devices && exec "$@"' "$tree" \
		"$BPFPROF" stat -e cycles --per-cpu --format json -o "$OUT" -- \
		sh -c 'taskset -c 0 "$0" 3000; taskset -c 1 "$0" 3000' "$WORKLOADS/toucher" >/dev/null
	assert_jq "$OUT" '.rows | map([.cpu, .event, .status])
		| equals([[0, "cpu_atom/cycles/", "counted"], [1, "cpu_core/cycles/", "counted"]])'
}
