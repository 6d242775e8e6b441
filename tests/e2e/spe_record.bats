#!/usr/bin/env bats
# runs-on: host
# shellcheck disable=SC2016,SC2030,SC2031 # the dollars are jq's; each test has its own environment
#
# spe record, on the simulated driver of tests/workloads/spe/simulator.h.

load ../lib/common
load ../lib/spe

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	use_run
	simulate_machine
}

# Records until the simulated world has run its course.
record() { # OPTION...
	rm -f "$TRUTH"
	timeout "$PATIENCE" "$SIMULATED" spe record --format json "$@" -- \
		sh -c 'until [ -e "$SIM_TRUTH" ]; do sleep 0.01; done' >"$OUT" 2>"$ERR"
}

named_report() { report --kallsyms machine/proc/kallsyms "$@"; }
dry_run() { "$SIMULATED" spe record --dry-run --format json "$@" >"$OUT" 2>"$ERR"; }

refused() { # STATUS PART OPTION...
	assert_refused "$1" "$2" "$SIMULATED" spe record "${@:3}" -- touch started
	[[ ! -e started && ! -e perf.data ]] || fail "COMMAND ran, or there is an output file"
}

# The tables of one recording of all EVENTS must be those of a recording of each.
assert_merging_is_lossless() { # EVENT...
	local event options=()
	for event; do
		options+=(-e "$event")
		record -e "$event"
		named_report --sort symbol,thread
		jq -c '.rows[]' "$OUT" | grep . >>alone
	done
	record "${options[@]}"
	named_report --sort symbol,thread
	jq -c '.rows[]' "$OUT" | cmp - alone
}

@test "a merged recording gives the same tables as recording each event alone" {
	assert_merging_is_lossless arm_spe_0/{llc_miss,tlb_miss,branch_miss,l1d_miss,remote_access}/
	"$SPE/generate" world.data seed=7 records=40000 sve kernel >"$TRUTH"
	named_report
	assert_jq "$OUT" '(.losses | equals({})), (.rows | some(.sources.DRAM > 0)),
		has_symbols($truth[0]; ["llc-miss", "tlb-miss", "branch-miss", "l1d-miss", "remote-access"])'
}

@test "so it does with the driver's own terms" {
	export SIM_V1P2=1
	assert_merging_is_lossless arm_spe_0/l1d_miss,min_latency=100/ arm_spe_1/tlb_miss,store_filter/k \
		'arm_spe/load_filter=1,event_filter=0x802,inv_event_filter=8/u' arm_spe_0/branch_filter/
}

@test "an event without terms stands for perf's default tables" {
	assert_merging_is_lossless arm_spe_0//u arm_spe_0/llc_miss/k
	assert_jq "$OUT" '.events | map(.event) | (length | equals(10)), (.[-2:] | equals(["memory:u", "llc-miss:k"]))'
}

@test "perf opens the file, and finds the same samples" {
	needs_perf
	record -e arm_spe_0/llc_miss/ -e arm_spe_0/branch_miss/
	named_report --events l1d-miss,l1d-access,llc-miss,llc-access,tlb-miss,tlb-access,branch-miss
	assert_same_as_perf perf.data fmtb --kallsyms machine/proc/kallsyms
	assert_contains "$(perf evlist 2>&1)" "llc-miss+branch-miss"
	assert_equal "$(stat -c %a perf.data)" 600
}

@test "llc_miss and tlb_miss, one given twice, make one attribute and two tables" {
	local events=(-e arm_spe_0/llc_miss/ -e arm_spe_0/tlb_miss/ -e arm_spe_0/llc_miss/)
	dry_run -C 0,1 "${events[@]}"
	assert_jq "$OUT" '.rows | map([.cpus, .config, .load_filter, .store_filter, .branch_filter, .event_filter])
		| equals([["0-1", "0x600000001", 1, 1, 0, 0]])'
	[[ ! -e perf.data ]]
	record "${events[@]}"
	named_report
	assert_jq "$OUT" '.events | map(.event) | equals(["llc-miss", "tlb-miss"])'
	named_report --events branch-miss,l1d-miss
	assert_contains "$(<"$ERR")" "left out some or all of branch-miss;"
}

@test "the hardware filters on all that the events share" {
	local events want
	while read -r events want; do
		dry_run -e "$events"
		assert_jq "$OUT" '.rows | map("\(.config) \(.config1) \(.config2)") | equals([$want, $want])' \
			--arg want "$want"
	done <<-END
		arm_spe_0/tlb_miss/ 0x600000001 0x20 0x0
		arm_spe_0/l1d_miss,jitter/ 0x600010001 0x8 0x0
		arm_spe_0/branch_miss,ts_enable=0/ 0x100000000 0x80 0x0
		arm_spe_0/llc_miss/ 0x600000001 0x0 0x0
		branch_miss,remote_access 0x700000001 0x0 0x0
		arm_spe_0/tlb_miss,min_latency=50/,arm_spe_0/event_filter=0x28,min_latency=30/ 0x1 0x20 0x1e
	END
}

@test "bit positions and usable filter bits come from sysfs" {
	put "$DEVICES"/arm_spe_1/format/load_filter config:40
	put "$DEVICES"/arm_spe_1/caps/event_filter 0x7ee
	dry_run -e arm_spe_0/llc_miss/ -c 300
	assert_jq "$OUT" '.rows | map([.type, .config, .config1, .sample_period])
		| equals([[8, "0x600000001", "0x0", 1024], [9, "0x10400000001", "0x200", 1024]])'
	assert_contains "$(<"$ERR")" "the period is 1024"
}

@test "a filter that the hardware refuses is left to the report" {
	local event=arm_spe_0/l1d_miss,event_filter=0x800,inv_event_filter=0x20/
	SIM_V1P2=1 record -e $event
	named_report
	assert_jq "$OUT" '.events[0].samples | equals($truth[0].records)'
	jq .rows "$OUT" >filtered
	record -e $event
	assert_contains "$(<"$ERR")" "inv_event_filter is left to the report"
	named_report
	jq .rows "$OUT" | cmp - filtered
}

@test "conflicting terms are refused by name" {
	refused 2 "jitter=1 conflicts with jitter=0" -e arm_spe_0/llc_miss,jitter/ -e arm_spe_0/tlb_miss,jitter=0/
	refused 2 "period=1024 conflicts with period=2048" -e arm_spe_0/llc_miss,period=1024/ -c 2048
	refused 2 "load_filter conflicts with branch-miss" -e arm_spe_0/branch_miss,load_filter=1/
	refused 2 "llc-miss and tlb-miss conflict" -e arm_spe_0/llc_miss,tlb_miss/
	refused 2 "inv_event_filter conflicts with tlb-miss" -e arm_spe_0/tlb_miss,inv_event_filter=0x20/
}

@test "other bad usage is refused" {
	refused 2 "no term 'llc_mis'" -e arm_spe_0/llc_mis/
	refused 2 "no term 'config1'" -e arm_spe_0/config1=8/
	refused 2 "jitter=2 does not fit" -e arm_spe_0/jitter=2/
	refused 2 "min_latency" -e arm_spe_0/min_latency=soon/
	refused 2 "not an SPE event" -e cycles
	refused 2 "not an SPE event" -e arm_spe_0/llc_miss
	refused 2 "no PMU arm_spe_7" -e arm_spe_7/llc_miss/
	refused 2 "CPU 4" -C 4
	refused 2 "power of two" --aux-size 100
	refused 2 "regular file" -o -
	refused 2 "by name" --comm cat
	refused 1 "cannot write nowhere/x" -o nowhere/x
}

@test "small buffers wrap around without loss, and collisions are counted" {
	SIM_COLLIDE=1 record --aux-size 8
	assert_jq "$OUT" '(.rows | map(.pmu) | equals(["arm_spe_0", "arm_spe_0", "arm_spe_1", "arm_spe_1"])),
		(.rows | every(.trace_bytes > 50 * 8192)),
		(.losses | equals({aux_collisions: $truth[0].collisions}))'
	named_report
	assert_jq "$OUT" 'has_symbols($truth[0]), (.records | equals(40000)),
		(.losses | equals({aux_collisions: $truth[0].collisions}))'
}

@test "a full buffer is counted, its partial record dropped, and sampling restarted" {
	SIM_OVERRUN=1 run -4 record --aux-size 64 --strict
	assert_jq "$OUT" '($truth[0].truncations | at_least(30)),
		(.losses | equals({aux_truncations: $truth[0].truncations}))'
	named_report
	assert_jq "$OUT" 'has_symbols($truth[0]),
		(.losses | equals({aux_truncations: $truth[0].truncations, cut_records: $truth[0].cut}))'
}

@test "without privileges it samples user code, and finds threads from switches" {
	export SIM_UNPRIVILEGED=1
	refused 3 "pa_enable is refused without CAP_PERFMON" -e arm_spe_0/pa_enable/
	refused 3 "lower --aux-size" --aux-size 1024
	record
	assert_contains "$(<"$ERR")" "only user code"
	report --events instructions --sort thread
	assert_jq "$OUT" 'has_threads($truth[0]), (.losses | equals({}))'
}

@test "with -a it records everything" {
	record -a -e arm_spe_0/tlb_miss/
	named_report
	assert_jq "$OUT" 'has_symbols($truth[0]; ["tlb-miss"])'
}

@test "data sources stay numbers where the cores differ" {
	put sys/devices/system/cpu/cpu3/regs/identification/midr_el1 0x00000000410fd460
	record -e llc_miss
	named_report
	assert_jq "$OUT" '.events[0].sources | keys | every(test("^[0-9]+$"))'
}

@test "an existing file outlives a failed run, and a good one too" {
	echo precious >old.data
	SIM_BUSY=1 refused 1 "another program is using SPE" -o old.data
	run -1 "$SIMULATED" spe record -o old.data -- ./no-such-command
	(ulimit -f 64 && trap '' XFSZ && run -1 record -o old.data)
	assert_contains "$(<"$ERR")" "cannot write old.data"
	assert_equal "$(<old.data)" precious
	run -7 "$SIMULATED" spe record -o old.data -- sh -c 'exit 7'
	assert_equal "$(<old.data.old)" precious
	named_report -i old.data
}

go_live() {
	(($(</proc/sys/kernel/perf_event_paranoid) <= 2 || EUID == 0)) || skip "perf events are forbidden"
	export SIM_LIVE=1
	rm -r "${SIM_ROOT:?}/$DEVICES"
	add_pmu arm_spe_0 800 "$(</sys/devices/system/cpu/online)" 256
	cp /sys/devices/system/cpu/online "$SIM_ROOT/sys/devices/system/cpu"
	cp "$SPE/spin" .
}

assert_spin_is_found() {
	report --sort thread,symbol
	assert_jq "$OUT" '(.rows | group_by(.tid) | map({tid: .[0].tid, samples: total(.samples)})
			| equals($truth[0].threads | map({tid, samples}) | sort_by(.tid))),
		(.rows | map(select(.symbol | startswith("spin_in")) | [.comm, .symbol]) | sort | equals(
			[["spin", "spin_in_child"], ["spin", "spin_in_main"], ["spinner", "spin_in_thread"]]))'
}

@test "on this kernel's own records, COMMAND's threads and child are told apart" {
	go_live
	"$SIMULATED" spe record -e tlb_miss -- ./spin
	assert_spin_is_found
}

@test "--no-inherit leaves out the child, but not the thread" {
	go_live
	"$SIMULATED" spe record -e tlb_miss --no-inherit -- ./spin
	report
	assert_jq "$OUT" '.rows | map(.symbol | select(startswith("spin_in"))) | sort
		| equals(["spin_in_main", "spin_in_thread"])'
}

@test "a running process is followed too, and a file that has changed gives no names" {
	go_live
	workload_start ./spin
	rm "$TRUTH"
	BPFPROF=$SIMULATED trace_start spe record -e tlb_miss -p "$WORKLOAD_PID"
	workload_run
	trace_stop
	workload_end
	assert_spin_is_found
	cp "$SPE/generate" spin
	report
	assert_contains "$(<"$ERR")" "has changed since the recording"
	assert_jq "$OUT" '.rows[0].symbol | startswith("spin+0x")'
}

@test "with no PMU it names the likely cause before COMMAND starts" {
	rm -r "${SIM_ROOT:?}/$DEVICES"
	refused 3 "modprobe arm_spe_pmu"
	mkdir -p machine/sys/bus/platform/drivers/arm_spe_pmu
	put log "Booting Linux"
	refused 3 "the CPU lacks SPE"
	put log "ACPI: arm,trbe: must be homogeneous"
	refused 3 "the CPU lacks SPE"
	put log "ACPI: SPE must be homogeneous"
	refused 3 "the cores differ in SPE"
	put log "ACPI: arm,spe-v1: must be homogeneous"
	refused 3 "the cores differ in SPE"
	put log "arm_spe_pmu arm,spe-v1: profiling buffer owned by higher exception level"
	refused 3 "firmware or a hypervisor keeps it"
	put log "arm_spe_pmu arm,spe-v1: profiling buffer inaccessible"
	refused 3 "KPTI is on"
	rm machine/log
	put sys/devices/system/cpu/vulnerabilities/meltdown "Mitigation: PTI"
	refused 3 "kpti=off, at a cost in security"
	put sys/devices/system/cpu/vulnerabilities/meltdown "Not affected"
	put sys/class/dmi/id/sys_vendor "Amazon EC2"
	put sys/class/dmi/id/product_name c7g.large
	refused 3 "SPE needs bare metal"
	put sys/class/dmi/id/product_name c7g.metal
	refused 3 "the CPU lacks SPE"
}

@test "doctor says that record has not run on real hardware" {
	"$SIMULATED" doctor --format json >"$OUT"
	assert_jq "$OUT" '.rows[] | select(.feature == "spe")
		| (.status | equals("limited")), (.reason | test("not yet run on real hardware"))'
}

@test "the simulator is not in the binary" {
	grep -q SIM_ROOT "$SIMULATED"
	run -1 grep -q SIM_ROOT "$BPFPROF"
}
