#!/usr/bin/env bats
# runs-on: host amd64-6.1 amd64-6.12 arm64-6.1 arm64-6.12
#
# Stacks, wakers and times, on every kernel. Most tests share one trace of all the workloads.
# shellcheck disable=SC2016

load ../lib/common
load ../lib/offwake
load ../lib/brackets

export TIMES_APART=1

# Its file is gone before the tracer looks for it.
cast_deleted_program() {
	cp "$PROGRAMS/sleeper" "$RUN.dir/deleted"
	cast "$RUN.dir/deleted"
	rm "$RUN.dir/deleted"
}

setup_file() {
	local program targets crowd
	use_run all
	mkdir "$RUN.dir"
	mkfifo "$RUN.dir"/{to-ping,to-pong}
	for program in stacks{,-O0,-static,-nopie,-hardened} lifecycle cxx go{,-stripped} wakers \
		edges crowd; do
		cast "$PROGRAMS/$program"
	done
	mapfile -t crowd < <(find "/proc/$WORKLOAD_PID/task" -mindepth 1 -maxdepth 1 \
		! -name "$WORKLOAD_PID" -printf '%f\n')
	cast_deleted_program
	cast "$PROGRAMS/ping" "$RUN.dir"/{to-ping,to-pong}
	targets=$(cast_pids)
	cast "$PROGRAMS/pong" "$RUN.dir"/{to-pong,to-ping}

	! in_guest || record_states early pid "${crowd[@]}"
	trace_start offwake --format json -p "$targets"
	! in_guest || record_states late pid "${crowd[@]}"
	run_cast 6 # each of these starts some 20 threads or processes
	trace_stop
	! in_guest || add_brackets "${crowd[@]}"
	MORE_VERDICTS="verdict(\"pong/untraced\"; .rows | every(.pid != $WORKLOAD_PID))" judge
	stop_started
}

setup() { use_run all; }

@test "times, stacks and wakers are sound in every row" {
	assert_verdicts report/sound
}

@test "whole stacks in C: with and without frame pointers, static, non-PIE and hardened" {
	assert_verdicts stacks{,-O0,-static,-nopie,-hardened}/plain 'stacks*/'{twins,callback,noreturn}
}

@test "whole stacks through alloca, realigned and 1 MiB frames, and vfork" {
	assert_verdicts 'stacks*/'{alloca,realigned,huge,vfork}
}

@test "whole stacks through signal handlers: nested, on another stack, at a function's entry" {
	assert_verdicts 'stacks*/'{signal,signal_nested,signal_stack,signal_trap}
}

@test "whole stacks from a leaf function and from the vDSO" {
	assert_verdicts 'stacks*/leaf' crowd/{leaf,vdso}
}

@test "600 frames are whole; a stack past the limit, or through unknown code, is marked" {
	assert_verdicts 'stacks*/'{deep,too_deep,dead_end,dead_end_null}
}

@test "whole stacks and names in C++, Go, stripped Go, JIT code and a deleted program" {
	assert_verdicts cxx/{names,exception} go{,-stripped}/sleep 'stacks*/jit' deleted/sleep
}

@test "stacks follow dlopen and dlclose at one address, fork, and exec by any thread" {
	assert_verdicts lifecycle/{dlopen,fork} twin-{a,b}/exec twin-b/thread_exec
}

@test "whole stacks in children that live 10 ms, and after the leader has exited" {
	assert_verdicts twin-a/brief lifecycle/leader_{exits,gone}
}

@test "the waker is the thread that woke it, even in a program that is not traced" {
	assert_verdicts wakers/{futex,pipe} ping/other_program pong/untraced
}

@test "the waker is the timer or the softirq, never the thread that it interrupted" {
	assert_verdicts crowd/timer wakers/{timeout,softirq}
}

# bats test_tags=timing
@test "each wait lasts as long as its workload measured" {
	assert_verdicts 'time:!(pong):*' # that one is not traced
}

@test "time on a run queue agrees with the kernel, and preemption has no waker" {
	assert_verdicts crowd/{preempted,run_queue}
}

# bats test_tags=timing
@test "threads asleep at the start, at the end or throughout are counted, with stacks" {
	assert_verdicts edges/{throughout,at_start,middle,at_end,sum}
}

@test "from a program's first instruction stacks are whole, caches right and no switch missed" {
	use_run
	MORE_VERDICTS='self_check_verdicts($truth)' profile_command --self-check -- \
		sh -c '"$0/stacks-hardened" && exec "$0/rally" 200 16' "$PROGRAMS"
	# JIT code may be gone before a busy loader looks at it to finish the first stack.
	assert_verdicts report/sound 'stacks-hardened/!(jit)' rally/{self_check,switches}
	in_guest || assert_verdicts 'time:*'
}
