#!/usr/bin/env bats
# runs-on: host
#
# A second set of workloads with known answers, from outside the repository: those in
# $BPFPROF_SHARED/cases. Each prints lines such as `slow: my_slow_f n=5 s=5.0004` on stderr.
# shellcheck disable=SC2016,SC2034

load ../lib/common

CASES=$BATS_FILE_TMPDIR/cases
JQ_LIBRARY=offwake

setup_file() {
	[[ ! -d $BPFPROF_SHARED/cases ]] || make -s -j2 -C "$BPFPROF_SHARED/cases" O="$CASES"
}

setup() {
	[[ -d $CASES ]] || skip "there is no $BPFPROF_SHARED/cases"
	use_run
}

# Each line becomes an object of its KEY=VALUE pairs; `s` after a word is filed under that word.
parse_truth() {
	jq -Rc 'select(test("^(?!bpfprof)[a-z]+: "))
		| [scan("(?:(\\S+) (?:n=\\d+ )?s|(\\w+))=(\\S*)")] as $pairs
		| reduce $pairs[] as [$frame, $key, $value] ({};
			if $frame then .[$frame] = ($value | tonumber * 1e9)
			elif $key == "hex" then . else .[$key] = ($value | tonumber) end)' "$ERR" >"$TRUTH"
}

profile_case() { # NAME [ARGUMENT...]
	"$BPFPROF" offwake -o "$OUT" --format json --self-check -- "$CASES/$1" "${@:2}" 2>"$ERR"
	parse_truth
}

# In FILTER, `at(PATTERN)` is the rows with that stack, and `lasts` and `woken_by` check them.
check() { # FILTER
	assert_jq "$OUT" '
		def at($pattern): .rows | map(select(.user_stack | fits($pattern)));
		def lasts($ns): total(off_ns) | within($ns; 3);
		def mostly(condition): (map(select(condition)) | total(.blocked_ns)) as $part
			| total(.blocked_ns) | at_least(1), (. as $all | $part | within($all; 3));
		def woken_by($pattern): mostly(.waker.user_stack | fits($pattern));
		def timed($ns): lasts($ns), mostly(.waker.kind == "timer" or waker_missed);
		($truth | add) as $t | sound, caches_agree(1), ('"$1)"
}

@test "slow" {
	profile_case slow 1
	check 'at("...;my_slow_f;main;<root>") | timed($t.my_slow_f)'
}

@test "mutex" {
	profile_case mutex 1
	check '(at("...;waiter_lock;waiter_main;<root>") | lasts($t.waiter_lock),
			woken_by("...;holder_unlock;holder_main;<root>")),
		(at("...;%mutex_lock%;holder_main;<root>") | total(.blocked_ns) | equals(0))'
}

@test "chain" {
	profile_case chain 1
	check '(at("...;client_wait;main;<root>") | lasts($t.client_wait),
			woken_by("...;middle_reply;middle_main;<root>")),
		(at("...;backend_sleep;backend_main;<root>") | timed($t.backend_sleep)),
		(at("...;middle_wait;middle_main;<root>") | lasts($t.middle_wait),
			woken_by("...;backend_reply;backend_main;<root>"))'
}

@test "stuck" {
	mkfifo "$RUN.gate"
	exec {GATE}<>"$RUN.gate"
	CASE_WAIT=1 background "$CASES/stuck" 2 <"$RUN.gate" 2>"$RUN.log"
	local pid=$!
	wait_until sh -c "cat /proc/$pid/task/*/stat | grep -c ') S ' | grep -qx 3"
	trace_start offwake --format json --self-check -p "$pid"
	workload_go
	wait_for_line "$RUN.log" stuck: "$pid"
	trace_stop
	ERR=$RUN.log parse_truth
	check '.duration_ns as $all
		| (at("...;never_woken;never_main;<root>") | lasts($all), every(.waker.kind == "none")),
		(at("...;woken_once;once_main;<root>") | woken_by("...;wake_once;main;<root>"),
			(total(off_ns) | between(1e9; $all - $t.parked_after * 0.97))),
		(at("...;parked_after;once_main;<root>") | some(.waker.kind == "none"),
			(total(off_ns) | between($t.parked_after * 0.97; $all - 1e9)))'
}

@test "twins" {
	profile_case twins 1
	check '("twin_long", "twin_short") as $twin
		| at("...;leaf;shared_inner;shared_outer;\($twin);main;<root>") | timed($t[$twin])'
}

@test "sym" {
	profile_case sym 0.5
	check 'at("...;static_leaf%;inlined_step%;%operator()%;"
		+ "%app::store::Queue<std::pair<int, long>, 8>::drain<%;app::store::flush%;main;<root>")
		| timed($t.static_leaf)'
}

@test "frames" {
	profile_case frames 1
	check '(at("...;leaf;alloca_frame;vla_frame;main;<root>") | timed($t.vla_frame)),
		(at("...;leaf;big_frame;main;<root>") | timed($t.big_frame)),
		(at("...;leaf;recurse x300;main;<root>") | timed($t.recurse)),
		(at("...;leaf;handler;[signal];...;raiser;main;<root>") | timed($t.handler))'
}

@test "dl" {
	profile_case dl 1
	check '($t.same_address | equals(1)), (("a", "b") as $which
		| at("...;plug_\($which)_wait;plug_run;use_plugin;main;<root>")
		| timed($t["plug_\($which).so"]))'
}

@test "spawn" {
	profile_case spawn 1
	check '(at("...;child_sleep;main;<root>") | timed($t.child_sleep),
			(map(.pid) | unique | length | equals(100))),
		(at("...;parent_wait;main;<root>") | lasts($t.parent_wait),
			mostly(.waker.name == "spawn-child"))'
}

@test "runq" {
	profile_case runq 1
	check 'at("<any>;burn;busy_main;<root>") | lasts($truth | total(.runq_s) * 1e9),
		every(.waker.kind == "preempted")'
}

stolen_ticks() { awk '$1 == "cpu" { print $9 }' /proc/stat; }

# The workload takes what a hypervisor steals for time off the CPU.
@test "disk" {
	local before stolen_ns
	[[ $(stat -fc %T "$BATS_TEST_TMPDIR") != tmpfs ]] || skip "needs a disk"
	before=$(stolen_ticks)
	profile_case disk 1 "$BATS_TEST_TMPDIR"
	stolen_ns=$((($(stolen_ticks) - before) * 1000000000 / $(getconf CLK_TCK)))
	check 'at("...;commit;main;<root>") | mostly(.state == "D"), mostly(.waker.user_stack == []),
		(total(off_ns) | between($t.off_cpu_s * 0.97e9 - '"$stolen_ns"'; 1.03e9))'
}

@test "names" {
	profile_case names 0.5
	check 'at("...;named_sleep;named_main;<root>") | timed($truth | total(.["names:"])),
		(map(.comm) | unique | length | equals(10))'
}

@test "pingpong" {
	"$BPFPROF" offwake -o "$OUT" --format json --self-check -- "$CASES/pingpong" -r 20000 \
		</dev/null 2>"$ERR"
	parse_truth
	check '.rows | (total(.count) | within($t.blocks + $t.preemptions; 1)),
		(map(select(.complete)) | total(.count) | at_least(($t.blocks + $t.preemptions) * 0.99))'
}

@test "why on chain" {
	"$BPFPROF" why -o "$OUT" --format json -- "$CASES/chain" 1 2>"$ERR"
	parse_truth
	JQ_LIBRARY=why assert_jq "$OUT" 'waiting_in("client_wait")
		| traced(slept_in("backend_sleep") and (.hops | map(.comm) == ["middle", "backend"]))
		| between(0.9e9; $truth[0].client_wait)'
}

# The threads of a case start and end together, but for what it takes the first to get a CPU.
@test "wall on mutex, runq and disk" {
	local name
	for name in mutex runq disk; do
		"$BPFPROF" wall -o "$OUT" --format json -- "$CASES/$name" 2 "$BATS_TEST_TMPDIR" 2>"$ERR"
		assert_jq "$OUT" '.duration_ns as $all | .rows | group_by(.tid)
			| every(total(.ns) | within($all; 3))'
	done
}
