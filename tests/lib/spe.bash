# shellcheck shell=bash
# shellcheck disable=SC2034 # the variables set here are for the tests
#
# What the tests of spe share. Load it after common.

SPE=$WORKLOADS/spe
JQ_LIBRARY=spe

# Writes the recording FILE, and its right answers to $TRUTH.
generate() { # FILE [SETTING...]
	use_run
	"$SPE/generate" "$@" >"$TRUTH"
}

# The JSON report goes to $OUT.
report() { # OPTION...
	"$BPFPROF" spe report --format json "$@" >"$OUT" 2>"$ERR"
}

needs_perf() { command -v perf >/dev/null || skip "perf is not installed"; }

# perf's tables for FILE must be those in $OUT.
assert_same_as_perf() { # FILE ITRACE [PERF_OPTION...]
	local ours theirs
	ours=$(jq -r '.rows[] | "\(.event) \(.samples) \(.dso) \(.symbol)"' "$OUT" | sort)
	theirs=$(perf report -i "$1" --stdio --itrace="$2" -n --sort dso,sym "${@:3}" 2>/dev/null |
		awk -F"'" '/^# Samples/ { event = $2 }
			/^ +[0-9]/ && event !~ /cycles/ { split($0, f, " "); print event, f[2], f[3], f[5] }' |
		sort)
	[[ $ours ]] || fail "there are no rows to compare" || return
	diff <(echo "$ours") <(echo "$theirs") >&2
}

SIMULATED=$SPE/bpfprof-simulated
DEVICES=sys/bus/event_source/devices

put() { # PATH TEXT
	mkdir -p "$(dirname "$SIM_ROOT/$1")"
	echo "$2" >"$SIM_ROOT/$1"
}

add_pmu() { # NAME TYPE CPUS MIN_INTERVAL
	local term pmu=$SIM_ROOT/$DEVICES/$1
	mkdir -p "$pmu"/{caps,format}
	echo "$2" >"$pmu/type"
	echo "$3" >"$pmu/cpumask"
	echo "$4" >"$pmu/caps/min_interval"
	for term in ts_enable=config:0 pa_enable=config:1 pct_enable=config:2 jitter=config:16 \
		branch_filter=config:32 load_filter=config:33 store_filter=config:34 \
		event_filter=config1:0-63 min_latency=config2:0-11 inv_event_filter=config3:0-63; do
		echo "${term#*=}" >"$pmu/format/${term%=*}"
	done
}

# In the current directory: two kinds of core with a PMU each, and one CPU without.
simulate_machine() {
	local cpu
	export SIM_ROOT=$PWD/machine SIM_TRUTH=$TRUTH
	add_pmu arm_spe_0 8 0-1 256
	add_pmu arm_spe_1 9 2-3 1024
	put sys/devices/system/cpu/online 0-4
	for cpu in 0 1 2 3; do
		put sys/devices/system/cpu/cpu$cpu/regs/identification/midr_el1 0x00000000413fd0c1
	done
	mkdir machine/proc
	"$SPE/generate" none records=0 kernel >/dev/null
	mv none.kallsyms machine/proc/kallsyms
}
