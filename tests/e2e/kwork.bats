#!/usr/bin/env bats
# kwork's figures against /proc and the workload's own counts and clock.
# runs-on: host
# shellcheck disable=SC2016 # jq has the variables

load ../lib/common
load ../lib/kwork

setup() {
	two_cpus || skip "needs CPUs 0 and 1"
	use_run
	FILE=$(mktemp -p /dev/shm)
}

teardown() {
	stop_started
	rm -f "${FILE-}"
}

@test "counts agree with /proc on each CPU, timers and IPIs included" {
	count_load 5000 everywhere 10000
	assert_jq "$OUT" 'nothing_lost, fits_in_elapsed,
		(.duration_ns as $all | .rows | every(.max_ns <= $all)),
		(beside_proc($truth) | every(.ours <= .outer),
		 (map(select(.line == "NET_RX" and .cpu < 2))
		  | (length | equals(2)), every(.inner >= 10000)))'
}

@test "a saturated relay's time is divided between it and NET_RX, and adds up" {
	local before
	before=$(stolen_ns)
	trace_load top -p LOAD_PID --interval 600 -- cpu 1 relay 400
	assert_jq "$OUT" '$truth[0] as $load | nothing_lost, fits_in_elapsed,
		(rows("NET_RX") | map(.cpu) | equals([1])),
		(rows("NET_RX") | total(.total_ns) | between($load.cpu_ns / 20; $load.cpu_ns * 0.9 + $stolen)),
		(.tasks | map([.pid, .comm]) | equals([[$load.pid, "load"]])),
		(.targets.on_cpu_ns | at_least($load.cpu_ns * 0.98)),
		(.targets as $taken | .rows | map(select(.type == "softirq")) | total(.total_ns)
		 | within($taken.softirq_ns; 5)),
		(.cpus | every(.task_ns + .irq_ns + .softirq_ns + .idle_ns == .elapsed_ns)),
		(.cpus[1] | .task_ns + .irq_ns + .softirq_ns | at_least($load.cpu_ns * 0.98))' \
		--argjson stolen $(($(stolen_ns) - before))
}

@test "--cgroup shows only what interrupted its tasks" {
	local root group
	root=$(findmnt -n -t cgroup2 -o TARGET | head -1)
	group=$(mktemp -d -p "${root:-/nonexistent}") || skip "needs a cgroup of its own"
	workload_start "$LOAD" flood 3000
	echo "$WORKLOAD_PID" >"$group/cgroup.procs"
	trace_start kwork --cgroup "$group" --format json
	"$LOAD" flood 50000 >/dev/null
	workload_run
	trace_stop
	workload_end
	rmdir "$group"
	assert_jq "$OUT" '(count_of("NET_RX") | between(2900; 4000)),
		(.tasks | map(.pid) | equals([$truth[0].pid])), (.targets.softirq_ns | at_least(3000 * 50))'
}

@test "work items are counted, and traced to the process that queued them" {
	trace_load --by-origin -k workqueue -- file "$FILE" syncs 2000
	assert_jq "$OUT" 'nothing_lost, (.rows | every(.type == "workqueue" and .origin.name != null)),
		(rows("aio_fsync_work") | map(select(.origin == {name: "load", pid: $truth[0].pid}))
		 | (total(.count) | equals(2000)), (total(.total_ns) as $on_cpu | total(.elapsed_ns)
		    | between($on_cpu; $truth[0].elapsed_ns)))'
}

@test "driven hard beside interrupts, workers have the counts and the time that the kernel saw" {
	local workers=() before
	mapfile -t workers < <(pgrep -P 2 ^kworker/ | sed 's|.*|/proc/&/schedstat|')
	[[ -e ${workers[0]-} ]] || skip "needs to see kernel threads and their schedstat"
	before=$(grep -s . "${workers[@]}" || true)
	background "$LOAD" everywhere 20000 >/dev/null
	trace_load -- cpu 0 file "$FILE" syncs 30000
	{ echo "$before" && grep -s . "${workers[@]}"; } | awk -F '[: ]' '
		$1 in was { sum += $2 - was[$1] } { was[$1] = $2 } END { print sum }' >"$TRUTH"
	assert_jq "$OUT" 'nothing_lost, fits_in_elapsed,
		((.losses.recursion_misses // 0) as $skipped
		 | count_of("aio_fsync_work") | between(30000 - $skipped; 30000)),
		(.rows | map(select(.type == "workqueue" or (.name | startswith("kworker/"))))
		 | total(.total_ns) | between($truth[0] / 3; $truth[0] * 1.5))'
}

@test "-p shows the work items that it queued, and no others" {
	workload_start "$LOAD" file "$FILE" syncs 300
	trace_start kwork latency -p "$WORKLOAD_PID" --format json
	"$LOAD" file "$FILE" syncs 500 >/dev/null
	workload_run
	trace_stop
	assert_jq "$OUT" 'count_of("aio_fsync_work") | equals(300)'
}

@test "short intervals lose nothing, and each holds only its own time" {
	trace_load -p LOAD_PID --interval 0.002 -- cpu 0 file "$FILE" syncs 5000 flood 20000
	assert_jq "$OUT" '(length | at_least(10)), (map(count_of("aio_fsync_work")) | add | equals(5000)),
		(map(count_of("NET_RX")) | add | within(20000; 1)),
		(map(select(.rows != [])) | every(fits_in_elapsed))' --slurp
}

@test "timehist is in order, and the rows' percentiles are those of its events" {
	trace_load timehist -- file "$FILE" syncs 500 everywhere 500 flood 2000
	assert_jq "$OUT" '(summary | nothing_lost), (events | is_sorted(.end_ns)), rows_agree_with_events,
		(events | map(select(.name == "aio_fsync_work")) | (length | equals(500)),
		 every(.delay_ns > 0 and (.comm | startswith("kworker/"))))' --slurp
}

# The load's STEPs as a Perfetto trace, which goes to $OUT as JSON.
perfetto_of() { # OPTION... -- STEP...
	trace_load timehist -p LOAD_PID --format perfetto "$@"
	mv "$OUT" "$RUN.pftrace"
	python3 "$TESTS_LIB/perfetto.py" "$RUN.pftrace" >"$OUT"
}

@test "timehist's Perfetto trace has each run on its CPU's track, and the losses" {
	perfetto_of -k softirq -g -- cpu 1 flood 500
	assert_jq "$OUT" '.slices | map(select(.name == "NET_RX" and .group == "CPU 1"))
		| (length | at_least(495)), every(.track == "softirq" and .args.tid == $truth[0].pid),
		  every(.args.runtime_ns <= .end_ns - .start_ns and (.args.kernel_stack[0] | test("softirq")))'
	perfetto_of --by-origin -- file "$FILE" syncs 200
	assert_jq "$OUT" '.slices | map(select(.name == "aio_fsync_work")) | (length | equals(200)),
		every(.track == "workqueue" and .args.delay_ns > 0),
		every(.args | [.queued_by, .queued_by_pid] == ["load", $truth[0].pid])'
	perfetto_of --buffer-size 4 -- flood 5000
	assert_jq "$OUT" '.slices | some(.name == "lost: ring_full" and .args.count >= 1000)'
}

@test "an interrupt is subtracted from the softirq that it interrupted" {
	trace_load timehist -C 1 -k irq,softirq --buffer-size 65536 -- cpu 1 flood 30000
	assert_jq "$OUT" '(summary | nothing_lost), (events | every(.cpu == 1), softirqs_are_exclusive)' --slurp
}

@test "so is a tasklet or a BH work item, which has its function's name" {
	# TCP defers to one of them when a slow queue holds it back.
	local slow_loopback='ip link set lo up mtu 300 gso_max_segs 1 &&
		tc qdisc add dev lo root tbf rate 20mbit burst 2k latency 100ms'
	unshare --net sh -c "$slow_loopback" || skip "needs tc and the tbf qdisc"
	"$BPFPROF" kwork timehist -C 1 -o "$OUT" --format json -- \
		unshare --net sh -c "$slow_loopback"' && exec "$0" cpu 1 relay 150' "$LOAD" >"$TRUTH"
	assert_jq "$OUT" 'events | softirqs_are_exclusive,
		(map(select(.name | test("^tcp_(tsq_workfn|tasklet_func)$"))) | every(.detail == "in TASKLET"))' --slurp
}

@test "timehist's threshold and name leave events out, but not out of the sums" {
	local us
	trace_load report -- flood 50000
	us=$(jq '.rows | map(select(.name == "NET_RX"))[0].p99_ns / 500 | ceil' "$OUT")
	trace_load timehist -m "$us" -n 'NET_*' -- flood 50000
	assert_jq "$OUT" '(summary | nothing_lost, (count_of("NET_RX") | at_least(50000))),
		(events | (length | at_most(25000)),
		 every((.name | startswith("NET_")) and ([.runtime_ns, .delay_ns] | max) >= $us * 1000))' \
		--slurp --argjson us "$us"
}

@test "events that the ring buffer cannot hold are counted" {
	trace_load timehist -k softirq --buffer-size 4 -- flood 20000
	assert_contains "$(<"$ERR")" "raise --buffer-size"
	assert_jq "$OUT" '(summary.rows | total(.count)) as $all | (summary.losses.ring_full | at_least(10000)),
		((events | length) + summary.losses.ring_full | within($all; 1))' --slurp
}

@test "a full table keeps its time in an overflow row" {
	trace_load -p LOAD_PID --max-rows 1 -k workqueue -- \
		file "$FILE" cpu 0 syncs 300 cpu 1 syncs 300
	assert_contains "$(<"$ERR")" "raise --max-rows"
	assert_jq "$OUT" '(.rows | total(.count) | equals(600)), (count_of("[overflow]") | at_least(300)),
		(rows("[overflow]") | every(.total_ns >= .count * 20 and .p50_ns > 0)),
		(.losses.rows_full | at_least(300))'
}

@test "so does a full table of threads" {
	"$BPFPROF" kwork --max-rows 1 -o "$OUT" --format json -- \
		sh -c 'for i in $(seq 20); do "$0" flood 100; done' "$LOAD" >"$TRUTH"
	assert_jq "$OUT" '(.losses.tasks_full | at_least(10)), (.tasks | some(.comm == "[overflow]")),
		(.targets.on_cpu_ns | at_least($truth | total(.cpu_ns)))'
}

@test "work items that wait in greater numbers than there is room for are counted" {
	chrt -f 1 true || skip "needs real-time priority"
	trace_load latency --max-queued 16 -- cpu 1 file "$FILE" backlog 100
	assert_contains "$(<"$ERR")" "raise --max-queued"
	assert_jq "$OUT" '(.losses.queued_full | at_least(84)),
		(count_of("aio_fsync_work") + .unknown_delays | at_least(100))'
}

@test "without root, and with kallsyms hidden, work functions have names" {
	trace_without_root
	# By descriptor, as the way to the binary may be closed to that user.
	BPFPROF=/proc/self/fd/9 trace_load -- file "$FILE" syncs 200 9<"$BPFPROF"
	assert_jq "$OUT" 'nothing_lost, (count_of("aio_fsync_work") | at_least(200))'
}

@test "in a pid namespace, processes have the pids seen there" {
	unshare --pid --fork --mount-proc "$BPFPROF" kwork --by-origin -o "$OUT" --format json -- \
		"$LOAD" file "$FILE" syncs 100 >"$TRUTH"
	assert_jq "$OUT" '($truth[0].pid | at_most(9)), (.tasks | map(.pid) | equals([$truth[0].pid])),
		(rows("aio_fsync_work") | map(select(.origin.pid == $truth[0].pid)) | total(.count) | equals(100)),
		(.rows | some(.type == "kthread"))'
}
