#!/usr/bin/env bats
# runs-on: host
#
# Everyday waits with known answers. offwake, why and wall watch the same run, side by side.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/offwake

setup_file() {
	local command tracers=() before
	use_run office
	workload_start "$PROGRAMS/office" "$BATS_FILE_TMPDIR"
	for command in why wall; do
		OUT=$RUN.$command ERR=$RUN.$command.err trace_start "$command" -p "$WORKLOAD_PID" \
			--format json
		tracers+=("$TRACER_PID")
	done
	trace_start offwake -p "$WORKLOAD_PID" --format json --self-check
	before=$(stolen_ns)
	workload_run
	export STOLEN_NS=$(($(stolen_ns) - before + TICK_NS))
	for TRACER_PID in "$TRACER_PID" "${tracers[@]}"; do trace_stop; done
	judge
	stop_started
}

setup() { use_run office; }

@test "every row is sound, and the caches agree" {
	assert_verdicts report/sound
	assert_jq "$OUT" 'caches_agree(50)'
}

@test "a mutex's waiter is woken by its holder, which never waits for it" {
	assert_verdicts office/{mutex,holder}
	assert_jq "$OUT" '.rows | map(select(.comm == "bookkeeper" and .state != "R"))
		| every(.user_stack | all(contains("mutex_lock") | not))'
}

@test "each thread of a chain is woken by the next" {
	assert_verdicts office/{first,middle,last}
}

@test "each of 50 brief children has its own row, and they wake their parent" {
	assert_verdicts office/child
	assert_jq "$OUT" '.rows | (map(through("errand").pid) | unique | length | equals(50)),
		(map(through("await_child") | select(.wait_kind == "child" and (waker_missed | not)))
			| (total(.count) | at_least(10)), every(.waker.name == "errand"))'
}

# The workload takes what a hypervisor steals for time off the CPU.
@test "commits block as often as the kernel counted, and for as long as they took" {
	[[ $(stat -fc %T "$BATS_FILE_TMPDIR") != tmpfs ]] || skip "needs a disk"
	assert_jq "$OUT" 'first($truth[] | select(.commits_blocked)) as $t
		| .rows | map(select(.user_stack | fits("...;commit;scribe;work;<root>")))
		| (total(off_ns) | at_least(($t.ns - $t.cpu_ns) * 0.97 - (env.STOLEN_NS | tonumber))),
		(map(select(.state != "R")) | every(.state == "D"), (total(off_ns) | at_most($t.ns)),
			(total(.count) | at_least(30), between($t.commits_blocked * 0.97; $t.commits_blocked)),
			(map(select(.waker.user_stack == [])) | total(.count) | at_least(30)))'
}

@test "why follows the chain to the sleep at its end" {
	JQ_LIBRARY=why assert_jq "$RUN.why" 'truth_of("first"; $truth) as $t
		| .rows + .idle | map(select(.comm == "customer"))
		| traced(.cause.kind == "timer" and (.hops | map(.comm) == ["clerk", "archive"]))
		| between(0.8 * 3e8; $t.ns)'
}

@test "in wall, each thread adds up to the trace" {
	assert_jq "$RUN.wall" '.duration_ns as $all | first($truth[] | select(.scene == "mutex")).pid as $pid
		| .rows | map(select(.pid == $pid)) | group_by(.tid)
		| (length | equals(8)), every(total(.ns) | within($all; 3))'
}

@test "of 40,000 switches as many are seen as the kernel counted, with whole stacks" {
	use_run
	profile_command --self-check -- "$PROGRAMS/rally" 20000
	assert_jq "$OUT" '$truth[0].switches as $all | caches_agree($all * 0.99), (.rows
		| (total(.count) | within($all; 1)), (map(select(.complete)) | total(.count) | at_least($all * 0.99)))'
}
