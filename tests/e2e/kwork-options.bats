#!/usr/bin/env bats
# kwork's options, its text, and what it refuses.
# runs-on: host
# shellcheck disable=SC2016 # jq has the variables

load ../lib/common
load ../lib/kwork

setup() { use_run; }

kwork_on_flood() { "$BPFPROF" kwork -o "$OUT" "$@" -- "$LOAD" cpu 0 flood 300 >"$TRUTH" 2>"$ERR"; }

# A copy of the kernel's types in which these tracepoints have other names.
types_without() { # TRACEPOINT...
	local name edits=()
	for name; do edits+=(-e "s/btf_trace_$name\x00/btf_trxce_$name\x00/"); done
	LC_ALL=C sed "${edits[@]}" /sys/kernel/btf/vmlinux >"$RUN.btf"
}

@test "bad input gets status 2 and the valid choices" {
	local online
	online=$(</sys/devices/system/cpu/online)
	assert_refused 2 "irq, softirq, workqueue, kthread" "$BPFPROF" kwork --type irq,sched
	assert_refused 2 "irq, softirq, workqueue, kthread" "$BPFPROF" kwork -k ''
	assert_refused 2 "runtime, avg, max, count" "$BPFPROF" kwork latency -s max,size
	assert_refused 2 "runtime, avg, max, count" "$BPFPROF" kwork -s tid
	assert_refused 2 "report, latency, timehist, top" "$BPFPROF" kwork reprot
	for cpus in 9999 0-99999999999 1-0 x '0,' -1 ''; do
		assert_refused 2 "online CPUs, $online," "$BPFPROF" kwork top -C "$cpus"
	done
	assert_refused 2 "softirq, workqueue, kthread" "$BPFPROF" kwork latency -k irq
	assert_refused 2 "use it with kwork timehist" "$BPFPROF" kwork report -g
	assert_refused 2 "use it with kwork timehist" "$BPFPROF" kwork top -o "$RUN.pftrace"
	assert_refused 2 "leave out -S" "$BPFPROF" kwork timehist -S --format perfetto
	assert_refused 2 "add workqueue" "$BPFPROF" kwork --by-origin -k irq
	assert_refused 2 "needs no recording" "$BPFPROF" kwork record
	assert_refused 2 "unexpected argument 'top'" "$BPFPROF" kwork report top
	assert_refused 2 "from 1 to" "$BPFPROF" kwork --max-rows 0
}

@test "-C, -n, -s, --interval and JSON work with all four views" {
	for view in report latency timehist top; do
		"$BPFPROF" kwork "$view" -C 0 -n 'NET_?X' -s count,name --interval 0.05 -o "$OUT" \
			--format json -- sh -c '"$0" cpu 0 flood 300; sleep 0.15' "$LOAD" >/dev/null
		assert_jq "$OUT" 'map(select(.schema == 1)) | (length | at_least(2)), every(.view == $view),
			(map(.rows[]) | (total(.count) | at_least(300)),
			 every(.cpu == 0 and .type == "softirq" and (.name | startswith("NET_"))),
			 every(.p50_ns <= .p99_ns and .p99_ns <= .max_ns and .max_start_ns <= .max_end_ns))' \
			--slurp --arg view "$view"
	done
}

# An idle machine may do nothing else meanwhile, so the load makes several rows of its own.
kwork_on_both_cpus() {
	"$BPFPROF" kwork -o "$OUT" --format json "$@" -- "$LOAD" everywhere 100 >"$TRUTH" 2>"$ERR"
}

@test "rows are sorted by each key" {
	two_cpus || skip "needs CPUs 0 and 1"
	for pair in 'runtime:-.total_ns' 'max:-.max_ns' 'count:-.count' 'p99:-.p99_ns' \
		'cpu,name:[.cpu,.name]'; do
		kwork_on_both_cpus -s "${pair%%:*}"
		assert_jq "$OUT" ".rows | is_sorted(${pair#*:})"
	done
	kwork_on_both_cpus latency
	assert_jq "$OUT" '.rows | is_sorted(-.avg_ns)'
	kwork_on_both_cpus top -s tid --interval 600
	assert_jq "$OUT" '.tasks | is_sorted(.tid)'
}

@test "the summary and the histograms add up to the rows" {
	kwork_on_flood -S --hist --format json
	assert_jq "$OUT" '.rows as $rows | ($rows | every(.count == (.histogram | total(.count)))),
		($rows | map(select(.count > 0)) | every(.histogram[-1] as $last
		 | $last.from_ns <= .max_ns and .max_ns < $last.below_ns)),
		(.summary | (map(.type) | equals(["irq", "softirq", "workqueue", "kthread", "all"])),
		 every(.type as $type
		  | .total_ns == ($rows | map(select(.type == $type or $type == "all")) | total(.total_ns))))'
}

@test "text has perf's columns" {
	kwork_on_flood -S --hist
	assert_matches "$(<"$OUT")" 'KWORK NAME .*CPU +TOTAL RUNTIME +COUNT +P50 +P99 +MAX +MAX START +MAX END'
	assert_matches "$(<"$OUT")" $'softirq NET_RX on CPU 0\n[^:]* ####.*Summary of .*softirqs took '
	kwork_on_flood latency
	assert_matches "$(<"$OUT")" 'KWORK NAME +CPU +AVG DELAY +COUNT.*softirq +NET_RX +0 '
	kwork_on_flood timehist
	assert_matches "$(<"$OUT")" '^ RUNTIME START +RUNTIME END +CPU .* RUNTIME +DELAY.* NET_RX .* load '
	kwork_on_flood -n nothing
	assert_contains "$(<"$OUT")" "Nothing named nothing ran."
}

@test "top redraws a terminal within its height, and prints plainly elsewhere" {
	local screens
	TERM=xterm script -qec "stty rows 20 cols 120; '$BPFPROF' kwork top --interval 0.1 -D 0.25" \
		/dev/null </dev/null >"$OUT"
	screens=$(<"$OUT")
	assert_matches "$screens" $'\e\\[H\e\\[J.*IDLE.*\e\\[H\e\\[J.*IDLE.*COMMAND'
	(($(wc -l <<<"${screens##*$'\e[J'}") < 20))
	"$BPFPROF" kwork top --interval 0.1 -D 0.25 >"$OUT"
	assert_matches "$(<"$OUT")" 'CPU +TASKS +IRQ +SOFTIRQ +IDLE.*CPU +TASKS +IRQ +SOFTIRQ +IDLE'
	refute_contains "$(<"$OUT")" $'\e'
}

@test "a missing tracepoint drops only its type, and says so" {
	types_without workqueue_execute_end
	kwork_on_flood --btf "$RUN.btf" --format json
	assert_contains "$(<"$ERR")" "lacks the tracepoint workqueue_execute_end, so type workqueue is left out"
	assert_jq "$OUT" '(.types | equals(["irq", "softirq", "kthread"])), (count_of("NET_RX") | at_least(300))'
	run -4 kwork_on_flood --btf "$RUN.btf" --strict
	assert_refused 3 workqueue_execute_end "$BPFPROF" kwork --btf "$RUN.btf" -k workqueue
	"$BPFPROF" doctor --btf "$RUN.btf" --format json >"$OUT"
	assert_jq "$OUT" '.rows[] | select(.feature == "kwork") | (.status | equals("limited")),
		(.reason | contains("workqueue_execute_end")), (.remedy | startswith("use a kernel"))'
}

@test "without the tracepoints of tasklets, softirqs are still shown" {
	types_without tasklet_entry irq_handler_exit
	kwork_on_flood --btf "$RUN.btf" --format json
	assert_matches "$(<"$ERR")" "type irq is left out.*tasklets are not named"
	assert_jq "$OUT" '(.rows | every(.type != "irq")), (count_of("NET_RX") | at_least(300))'
}

@test "doctor finds that kwork works" {
	"$BPFPROF" doctor --format json >"$OUT"
	assert_jq "$OUT" '.rows[] | select(.feature == "kwork") | .status | equals("ok")'
}
