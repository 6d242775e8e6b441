# shellcheck shell=bash
#
# What release.bats asks of a binary. Each function writes its answers into the current directory.
# The files in tests/data/release are the answers of release 0.1.0; see the README there.

RELEASE=$REPO/tests/data/release

# One line for each command and flag, with `=` after a flag that takes a value.
list_flags() {
	local command
	for command in offwake why wall kwork throttle pmu-sched-audit stat 'spe record' 'spe report' \
		'spe dump' report agent doctor; do
		# shellcheck disable=SC2086 # one word or two
		"$BPFPROF" $command --help | sed -nE "s/^  (-.,|   ) (--[a-z-]+=?).*/$command \1 \2/p"
	done | tr -s ' ' >flags.txt
}

trace_demo() { # NAME ARGUMENT...
	"$BPFPROF" "${@:2}" --format json -o "$1.json" -- "$WORKLOADS/demo"
}

trace_kernel_work() { # NAME ARGUMENT...
	"$BPFPROF" kwork "${@:2}" --format json -o "$1.json" -- \
		"$WORKLOADS/kwork/load" cpu 0 file "$1.scratch" syncs 2 flood 2 >/dev/null
	rm "$1.scratch"
}

# The traces run side by side, as each mostly sleeps.
save_traces() {
	local pid pids=() run
	for run in 'offwake offwake --chain 2 --self-check' 'why why' 'wall wall' 'stat stat' \
		'stat-threads stat --per-thread -e faults' 'stat-cpus stat --per-cpu -e faults'; do
		# shellcheck disable=SC2086 # a name and its arguments
		trace_demo $run &
		pids+=("$!")
	done
	for pid in "${pids[@]}"; do wait "$pid"; done
	trace_kernel_work kwork -S --hist --by-origin
	trace_kernel_work kwork-latency latency
	trace_kernel_work kwork-timehist timehist -g --max-stack 2 -k softirq,workqueue
	trace_kernel_work kwork-top top --interval 600
	"$BPFPROF" doctor --format json -o doctor.json offwake
}

# These answers depend on nothing but the recordings.
read_recordings() {
	"$BPFPROF" pmu-sched-audit --replay "$RELEASE/audit.jsonl" --format json >audit.json
	"$REPO/tests/workloads/pmu/recording.py" | "$BPFPROF" throttle -i - --format json |
		sed -n '1,4p;$p' >throttle.json
	"$BPFPROF" spe report -i "$RELEASE/spe.data" --sort dso,thread --format json >spe-report.json
	"$BPFPROF" spe dump -i "$RELEASE/spe.data" --format json | sed -n '1,20p;$p' >spe-dump.json
	"$BPFPROF" report -i "$RELEASE/offwake.json" --format folded >offwake.folded
	"$BPFPROF" report -i "$RELEASE/wall.json" --format folded >wall.folded
}

# Each metric's type, and each series with the names of its labels.
list_metrics() { # SCRAPE
	sed -E '/^# HELP/d; s/="([^"\\]|\\.)*"//g; /^#/!s/ [^ ]*$//' "$1" | LC_ALL=C sort -u >metrics.txt
}
