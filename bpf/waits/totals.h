/* Turns a thread's wait into sums. */
#pragma once

#include "waits/chains.h"
#include "waits/rows.h"

/* False if none of the wait lies in the window, or -m or -M rules it out. */
static __always_inline bool measure(const struct thread *thread, __u64 since, __u64 until,
				    struct wait_total *wait)
{
	__u64 start = max(since & ~FOUND_ASLEEP, window_start), end = min(until, window_end);
	__u64 whole = end - max(thread->began, window_start);
	__u64 runnable = thread->runnable_at ? min(max(thread->runnable_at, start), end) : end;

	if (start >= end) {
		wait->sums = (struct wait_sums){};
		return false;
	}
	wait->sums = (struct wait_sums){ 1, runnable - start, end - runnable, end - start };
	wait->sleeper.throttled = was_throttled(thread, end - runnable);
	return whole >= waits.min_ns && whole <= waits.max_ns;
}

static __always_inline void describe_wait(struct wait_record *record, const struct thread *thread,
					  __u64 since)
{
	record->header.kind = RECORD_WAIT;
	record->total.sleeper = thread->sleepers[bounded(since, 2)];
	record->total.waker = thread->waker;
	/* A waker left over from a sleep that was called off must not be blamed. */
	if (record->total.sleeper.state == TASK_RUNNING)
		record->total.waker = (struct waker){ .source = WAKE_PREEMPTED };
	else if (record->total.sleeper.user_stack == STACK_SKIPPED)
		record->total.waker = (struct waker){ .source = WAKE_SKIPPED };
	else if (record->total.waker.source == WAKE_UNKNOWN)
		record->total.waker = (struct waker){};
}

static __always_inline void count_what_was_missed(const struct wait_total *wait, __u64 ran)
{
	if (ran)
		count_loss(LOSS_SWITCH_MISSED);
	if (wait->waker.source == WAKE_UNKNOWN && !wait->sleeper.idle)
		count_loss(LOSS_WAKER_MISSED);
}

/* Counts the wait of a thread that was switched in `ran` nanoseconds before `now`. */
__noinline int end_wait(struct thread *thread, struct history *history, __u64 now, __u64 ran)
{
	struct wait_record *record = array_at(&wait_scratches, 0);
	struct chain *chain = NULL;
	struct wait_total *wait;
	__u64 since;

	if (!thread || !record)
		return 0;
	wait = &record->total;
	since = __sync_lock_test_and_set(&thread->since, 0);
	if (!since)
		return 0;
	describe_wait(record, thread, since);
	/* The waker of a preempted thread may still be at work, and end its next wait. */
	if (wait->sleeper.state != TASK_RUNNING)
		thread->waker.source = WAKE_UNKNOWN;
	if (waits.wall)
		thread->running_since = now - ran;
	if (waits.hops && history)
		chain = chain_of(history, &wait->waker, now - ran);
	if (measure(thread, since, now - ran, wait) && thread->counted) {
		count_what_was_missed(wait, ran);
		record->ended_at = min(now - ran, window_end);
		keep(record, chain, since);
	}
	if (waits.hops)
		remember_wait(history, thread, wait, now - ran);
	return 0;
}

/* Takes the part up to `cut_at` off the wait `since`. False if there is none, or it is over. */
static __always_inline bool claim_part(struct thread *thread, __u64 since, __u64 until, __u64 ran,
				       struct wait_total *part)
{
	__u64 rest = ran ? 0 : (cut_at & ~FOUND_ASLEEP) | (since & FOUND_ASLEEP);

	if (!measure(thread, since, min(cut_at, until), part) ||
	    __sync_val_compare_and_swap(&thread->since, since, rest) != since)
		return false;
	if (ran)
		thread->running_since = until;
	return true;
}

static __always_inline int cut_without_room(struct thread *thread, __u64 since, __u64 until,
					    __u64 ran)
{
	static struct wait_total part;
	bool idle = thread->sleepers[bounded(since, 2)].idle;

	if (!claim_part(thread, since, until, ran, &part))
		return 0;
	put_aside(idle ? ASIDE_IDLE : ASIDE_OVERFLOW, epoch - 1, &part.sums);
	return count_loss(LOSS_RING_FULL);
}

/*
 * Sends the wait `since` as far as `cut_at`, unless the thread wakes first.
 */
__noinline int cut_wait(struct thread *thread, struct history *history, __u64 since, __u64 ran)
{
	__u64 until = bpf_ktime_get_ns() - ran;
	struct wait_record *record;
	bool woken;

	if (!thread)
		return 0;
	record = bpf_ringbuf_reserve(&records, wait_record_size(), 0);
	if (!record)
		return cut_without_room(thread, since, until, ran);
	describe_wait(record, thread, since);
	record->ended_at = ran ? min(cut_at, until) : 0;
	if (!ran && (!thread->runnable_at || thread->runnable_at > cut_at))
		record->total.waker = (struct waker){ .source = WAKE_NOT_YET };
	woken = record->total.waker.source == WAKE_TASK;
	attach_chain(record, history && woken ? &wait_of_age(history, 0)->chain : NULL);
	if (!claim_part(thread, since, until, ran, &record->total)) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return 0;
	}
	count_what_was_missed(&record->total, ran);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}
