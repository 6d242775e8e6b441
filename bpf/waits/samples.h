/*
 * Samples of running threads. They come from a perf event where the loader may open one, and from
 * the scheduler's own tick where it may not. Neither can come on top of the hooks, so the hooks'
 * scratch space is free.
 */
#pragma once

#include "waits/passes.h"
#include "waits/reach.h"
#include "waits/running.h"
#include "waits/totals.h"

#define TICKS_APART_NS 7000000

static __always_inline struct thread *sampled_thread(struct task_struct *task, bool *traced)
{
	struct thread *thread = target_thread(task);

	*traced = thread;
	if (thread || !waits.causes)
		return thread;
	thread = known_thread(task);
	return thread && is_in_reach(thread, observed_pid(task)) ? thread : NULL;
}

static __always_inline void count_sample(struct wait_record *record)
{
	record->header.kind = RECORD_WAIT;
	record->ended_at = 0;
	record->total.waker = (struct waker){};
	record->total.sums = (struct wait_sums){ .count = 1 };
	keep(record, claim_of(~0ULL, BY_HOOK));
}

/* Beside a profile, causes make do with a few of the ticks, which cost no interrupt of their own.
 */
static __always_inline bool journal_wants(bool is_tick)
{
	struct journal_cursor *cursor;
	__u64 now;

	if (!waits.causes || waits.only_causes)
		return waits.causes;
	cursor = is_tick ? own_cursor() : NULL;
	now = bpf_ktime_get_ns();
	if (!cursor || now - cursor->sampled_at < TICKS_APART_NS)
		return false;
	cursor->sampled_at = now;
	return true;
}

static __always_inline int take_sample(void *ctx, bool is_tick)
{
	bool for_row = counts_running() && is_tick == waits.by_tick, for_journal, traced;
	struct task_struct *task = bpf_get_current_task_btf();
	struct wait_record *record = array_at(&wait_scratches, 0);
	struct sleeper *sleeper;
	struct thread *thread;

	if (!record || !task->pid || window_start == ~0ULL || is_paused())
		return 0;
	for_journal = journal_wants(is_tick);
	thread = for_row || for_journal ? sampled_thread(task, &traced) : NULL;
	if (!thread)
		return 0;
	for_row &= traced;
	if (for_row && !kernel_dates_runs())
		__sync_val_compare_and_swap(&thread->running_since, 0, bpf_ktime_get_ns());
	if (waits.causes)
		end_missed_wait(thread, task);
	if (waits.passes && traced)
		journal_passes(thread, bpf_ktime_get_ns(), 0);
	sleeper = &record->total.sleeper;
	sleeper->cgroup = 0;
	describe_sleeper(sleeper, task, TASK_RUNNING, NULL);
	sleeper->kind = ROW_SAMPLE;
	/* A cause is named by the program's own function, wherever the kernel was on its behalf. */
	if (waits.kernel_stacks && is_tick == waits.by_tick &&
	    (for_row || task->flags & PF_KTHREAD))
		sleeper->kernel_stack = sampled_kernel_stack(ctx);
	if (waits.user_stacks)
		sleeper->user_stack =
			user_stack(task, registers_of(task), NULL,
				   (struct copy_purpose){ task->pid, ROLE_SAMPLE }, false);
	if (waits.user_stacks)
		tend_script_name(thread, sleeper, walker_with_scripts(sleeper));
	use_script_name(sleeper->comm, sleeper->pid, sleeper->tid);
	if (for_journal)
		journal_sample(sleeper, task, traced);
	if (for_row)
		count_sample(record);
	return 0;
}

SEC("perf_event")
int on_sample(void *ctx)
{
	METERED;

	return take_sample(ctx, false);
}

/* The function of the timer that is the tick, once it has been seen. */
__u64 tick_function;

/* It is tick_sched_timer, tick_nohz_highres_handler or tick_nohz_handler, by kernel. */
static __always_inline bool is_tick(__u64 function)
{
	char name[8];

	if (tick_function)
		return function == tick_function;
	BPF_SNPRINTF(name, sizeof(name), "%ps", function);
	if (bpf_strncmp(name, 7, "tick_sc") && bpf_strncmp(name, 7, "tick_no"))
		return false;
	tick_function = function;
	return true;
}

/* Other timers go off when the programs that set them want, so they would be no fair sample. */
SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(on_tick, struct hrtimer *timer)
{
	return is_tick((__u64)BPF_CORE_READ(timer, function)) ? take_sample(ctx, true) : 0;
}
