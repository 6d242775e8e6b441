/*
 * Time on the CPU. It is measured between the same switches that bound the waits, so that a
 * thread's times add up. Samples only say how to divide it among stacks.
 */
#pragma once

#include "lib/last_run.h"
#include "waits/rows.h"

/* Set by the loader: from when to count. */
__u64 running_from = ~0ULL;

static __always_inline bool counts_running(void)
{
	return waits.wall && running_from != ~0ULL;
}

/*
 * For a thread that came on the CPU before it was traced, the scheduler knows since when. Where it
 * does not, the run counts from its first sample.
 */
static __always_inline __u64 start_of_run(__u64 noted, struct task_struct *task, __u64 now)
{
	return noted ?: now - (kernel_dates_runs() ? length_of_last_run(task) : 0);
}

/* The sleeper is filled in. False if none of the run lies in the window. */
static __always_inline bool describe_run(struct wait_record *record, __u64 since, __u64 until)
{
	__u64 start = max(max(since, running_from), window_start), end = min(until, window_end);

	record->header.kind = RECORD_WAIT;
	record->ended_at = end;
	record->total.sleeper.kind = ROW_ON_CPU;
	use_script_name(record->total.sleeper.comm, record->total.sleeper.pid,
			record->total.sleeper.tid);
	record->total.waker = (struct waker){};
	record->total.sums = (struct wait_sums){ .blocked_ns = end - start, .max_ns = end - start };
	return start < end;
}

__noinline int count_run(const struct sleeper *sleeper, __u64 since, __u64 now)
{
	struct wait_record *record = array_at(&wait_scratches, 0);

	if (!waits.wall || !sleeper || !record)
		return 0;
	record->total.sleeper = *sleeper;
	if (describe_run(record, since, now))
		keep(record, claim_of(since, BY_HOOK));
	return 0;
}

/* When the thread leaves the CPU. */
static __always_inline void end_run(struct thread *thread, struct task_struct *task, __u64 now)
{
	__u64 noted = __sync_lock_test_and_set(&thread->running_since, now);

	if (!counts_running())
		return;
	describe_sleeper(&thread->sleepers[BY_HOOK], task, TASK_RUNNING, NULL);
	count_run(&thread->sleepers[BY_HOOK], start_of_run(noted, task, now), now);
}

/* For the iterator: sends the run that is under way as far as `cut_at`, unless it ends first. */
static __always_inline void cut_run(struct thread *thread, struct task_struct *task)
{
	static struct wait_record record;
	__u64 noted = *(volatile __u64 *)&thread->running_since;

	if (!is_on_cpu(task) || read_claim(thread))
		return;
	record.total.sleeper.cgroup = 0;
	describe_sleeper(&record.total.sleeper, task, TASK_RUNNING, &iterator_walker);
	if (describe_run(&record, start_of_run(noted, task, bpf_ktime_get_ns()), cut_at) &&
	    __sync_val_compare_and_swap(&thread->running_since, noted, cut_at) == noted &&
	    !send(&record, sizeof(record), false)) {
		count_loss(LOSS_RING_FULL);
		put_aside(ASIDE_OVERFLOW_ON_CPU, epoch - 1, &record.total.sums);
	}
}
