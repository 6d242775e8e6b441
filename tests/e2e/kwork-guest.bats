#!/usr/bin/env bats
# kwork with devices, sysctls and real-time tasks, against /proc and ftrace.
# runs-on: amd64-6.1 arm64-6.12
# also-on: amd64-6.12 arm64-6.1
# guest: QEMU='-readconfig tests/workloads/kwork/disks.cfg'
# shellcheck disable=SC2016 # jq and awk have the variables

load ../lib/common
load ../lib/kwork

FTRACE=/sys/kernel/tracing

setup_file() {
	guest_only
	modprobe --all --quiet virtio_blk loop crc32c_generic ext4 || true # some are built in
	echo mono >"$FTRACE/trace_clock"
}

setup() { use_run; }

# Sets DISK to its device file, and DEVICE to its name on the virtio bus.
find_disk() { # SERIAL
	local disk
	for disk in /sys/block/vd*; do
		[[ $(<"$disk/serial") == "$1" ]] || continue
		DISK=/dev/${disk##*/}
		DEVICE=$(realpath "$disk/device")
		DEVICE=${DEVICE##*/}
		return
	done
	fail "there is no disk $1"
}

ftrace_start() { # EVENT...
	: >"$FTRACE/trace"
	echo "$@" >"$FTRACE/set_event"
}

# Adds to the truth what an awk program makes of the events, once their lines start with the CPU
# and the time.
ftrace_stop() { # PROGRAM
	: >"$FTRACE/set_event"
	awk '/^#/ { next } { sub(/^.*\[0/, ""); sub(/\] [^ ]+ +/, " ") } '"$1" "$FTRACE/trace" >>"$TRUTH"
}

@test "counts agree with /proc, and are exact for disks, on a shared line too" {
	local alone busy steps
	find_disk alone && alone=$DEVICE steps=(file "$DISK" reads 300)
	find_disk busy && busy=$DEVICE steps+=(file "$DISK" reads 200)
	find_disk quiet
	count_load 1800 everywhere 2000 cpu 0 "${steps[@]}" file /tmp/file syncs 1000 file /dev/tty1 leds 20
	assert_jq "$OUT" 'nothing_lost, fits_in_elapsed,
		(.duration_ns as $all | .rows | every(.max_ns <= $all)),
		(beside_proc($truth) | every(.inner - 1 <= .ours and .ours <= .outer)),
		named("own line"; rows($alone + "-req.0") | [total(.handled), total(.unhandled)] | equals([300, 0])),
		named("BLOCK"; count_of("BLOCK") | equals(500)),
		named("busy"; rows($busy) | total(.handled) | equals(200)),
		named("quiet"; count_of($busy) as $calls | rows($quiet)
		      | [total(.handled), total(.unhandled)] | equals([0, $calls])),
		named("one line"; rows($busy) + rows($quiet) | map(.irq) | unique | length | equals(1)),
		named("work items"; count_of("aio_fsync_work") | equals(1000)),
		named("tasklet"; rows("kbd_bh") | every(.type == "softirq" and .detail == "in TASKLET"))' \
		--arg alone "$alone" --arg busy "$busy" --arg quiet "$DEVICE"
}

@test "without root, a loop device's work functions have names, ftrace's counts and stacks" {
	trace_without_root
	assert_equal "$(</proc/sys/kernel/perf_event_paranoid)" 3
	truncate -s 8M /tmp/image
	busybox mke2fs -F -q /tmp/image >/dev/null
	mkdir /tmp/loop
	trace_start kwork timehist -k workqueue --max-stack 4 --format json
	ftrace_start workqueue_execute_start
	# The device's whole life is inside both traces, and it makes the kernel start new workers.
	mount -t ext4 -o loop /tmp/image /tmp/loop
	"$LOAD" cpu 1 file /tmp/loop/file syncs 100 >"$TRUTH"
	umount /tmp/loop
	trace_stop
	ftrace_stop '{ count[$8]++ } END { for (name in count) printf "{\"%s\": %d}\n", name, count[name] }'
	assert_jq "$OUT" '($truth | add) as $ftrace | (events | is_sorted(.end_ns)),
		(events | every(.kernel_stack | length <= 4 and (.[0] | test("^process_(one|sched)")))),
		(summary | nothing_lost, (.rows | is_sorted(-.total_ns), every(.name | test("^[a-z_]"))),
		 ($ftrace | (.aio_fsync_work | equals(100)), (.loop_rootcg_workfn | at_least(100))),
		 (("aio_fsync_work", "loop_rootcg_workfn") as $name | preempted_hooks as $skipped
		  | count_of($name) | between($ftrace[$name] - $skipped; $ftrace[$name])),
		 named("sleeps"; rows("aio_fsync_work") | total(.elapsed_ns) > total(.total_ns) * 1.2))' --slurp
}

# bats test_tags=timing
@test "delays run from the first raise, the queueing and the wakeup, as ftrace has them" {
	sysctl -q net.core.netdev_budget=1 net.core.dev_weight=1
	workload_start "$LOAD" cpu 1 starve 4 file /tmp/file backlog 2500
	trace_start kwork latency -C 1 --format json
	ftrace_start softirq_raise softirq_entry
	workload_run
	trace_stop
	workload_end
	ftrace_stop '$1 + 0 != 1 || $4 != "vec=3" { next }
		$3 == "softirq_raise:" && !raised { raised = $2 + 0 }
		$3 == "softirq_entry:" { delay = ($2 - raised) * 1e9; raised = 0; count++; sum += delay }
		END { printf "{\"runs\": %d, \"delays_ns\": %.0f}\n", count, sum }'
	assert_jq "$OUT" '($truth | add) as $load | nothing_lost, (.rows | every(.cpu == 1)),
		named("NET_RX"; rows("NET_RX")[0] | (.count | equals($load.runs)),
		      (.max_ns | at_least(1e6)), (.total_ns | within($load.delays_ns; 15))),
		named("ksoftirqd"; rows("ksoftirqd/1")[0].max_ns | between($load.held_ns * 0.9; $load.elapsed_ns)),
		named("items"; rows("aio_fsync_work")[0] | (.count | equals(2500)),
		      (.p50_ns | at_least($load.held_ns * 0.93)), (.max_ns | at_most($load.backlog_ns)),
		      (.total_ns as $all | .max_active_wait_ns | between($load.held_ns * 400; $all - $load.held_ns * 256)))'
}
