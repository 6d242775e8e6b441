/* Turns a thread's wait into sums. The includer defines struct thread. */
#pragma once

#include "abi/waits.h"
#include "unwind/announce.h"

const volatile struct waits_config waits = {};

/* Set by the loader. */
__u64 window_start = ~0ULL, window_end = ~0ULL;
__u64 cut_at; /* the last report's end */
__u64 epoch; /* its lowest bit: the loader switches it, and drains the other half in peace */

__u64 rows_added;

/* A row belongs to one thread, so one CPU at a time adds to it and no atomics are needed. */
DEFINE_MAP(totals, BPF_MAP_TYPE_HASH, 1, __u64, struct wait_total);
DEFINE_MAP(set_aside, BPF_MAP_TYPE_PERCPU_ARRAY, 2 * ASIDES, __u32, struct wait_sums);
DEFINE_MAP(wait_scratches, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, struct wait_record);

/* False if none of the wait lies in the window, or -m or -M rules it out. */
static __always_inline bool measure(const struct thread *thread, __u64 since, __u64 until,
				    struct wait_sums *sums)
{
	__u64 start = max(since & ~FOUND_ASLEEP, window_start), end = min(until, window_end);
	__u64 whole = end - max(thread->began, window_start);
	__u64 runnable = thread->runnable_at ? min(max(thread->runnable_at, start), end) : end;

	*sums = (struct wait_sums){ 1, runnable - start, end - runnable, end - start };
	return start < end && whole >= waits.min_ns && whole <= waits.max_ns;
}

static __always_inline void add_sums(struct wait_sums *to, const struct wait_sums *sums)
{
	to->count += sums->count;
	to->blocked_ns += sums->blocked_ns;
	to->runq_ns += sums->runq_ns;
	to->max_ns = max(to->max_ns, sums->max_ns);
}

static __always_inline void put_aside(enum aside which, const struct wait_sums *sums)
{
	struct wait_sums *to = array_at(&set_aside, 2 * which + (epoch & 1));

	if (to)
		add_sums(to, sums);
}

static __always_inline __u64 hash_words(__u64 hash, const void *data, __u32 size)
{
#pragma unroll
	for (__u32 i = 0; i < size / 8; i++)
		hash = mix(hash, ((const __u64 *)data)[i]);
	return hash;
}

static __always_inline void describe_wait(struct wait_record *record, const struct thread *thread,
					  __u32 owner, __u64 since)
{
	record->header.kind = RECORD_WAIT;
	record->ticket =
		(struct ticket){ owner, since & FOUND_ASLEEP ? ROLE_FOUND_ASLEEP : ROLE_SLEEPER };
	record->total.sleeper = thread->sleepers[bounded(since, 2)];
	record->total.waker = thread->waker;
	/* A waker left over from a sleep that was called off must not be blamed. */
	if (record->total.sleeper.state == TASK_RUNNING)
		record->total.waker = (struct waker){ .source = WAKE_PREEMPTED };
}

static __always_inline bool add_to_row(const struct wait_total *wait)
{
	__u64 key = hash_words(0, &wait->sleeper, sizeof(wait->sleeper)) ^
		    hash_words(1, &wait->waker, sizeof(wait->waker));
	struct wait_total *row;

	key = key << 1 | (epoch & 1);
	row = bpf_map_lookup_elem(&totals, &key);
	if (row) {
		add_sums(&row->sums, &wait->sums);
		return true;
	}
	if (bpf_map_update_elem(&totals, &key, wait, BPF_NOEXIST))
		return count_loss(LOSS_ROWS_FULL);
	__sync_fetch_and_add(&rows_added, 1);
	return true;
}

static __always_inline void count_what_was_missed(struct wait_total *wait, __u64 ran)
{
	if (ran)
		count_loss(LOSS_SWITCH_MISSED);
	if (wait->waker.source == WAKE_UNKNOWN && !wait->sleeper.idle) {
		wait->waker = (struct waker){};
		count_loss(LOSS_WAKER_MISSED);
	}
}

/* Counts the wait of a thread that was switched in `ran` nanoseconds before `now`. */
__noinline int end_wait(struct thread *thread, __u32 owner, __u64 now, __u64 ran)
{
	struct wait_record *record = array_at(&wait_scratches, 0);
	struct wait_total *wait;
	__u64 since;
	bool kept = true;

	if (!thread || !record)
		return 0;
	wait = &record->total;
	since = __sync_lock_test_and_set(&thread->since, 0);
	describe_wait(record, thread, owner, since);
	/* The waker of a preempted thread may still be at work, and end its next wait. */
	if (wait->sleeper.state != TASK_RUNNING)
		thread->waker.source = WAKE_UNKNOWN;
	if (!since || !measure(thread, since, now - ran, &wait->sums))
		return 0;
	count_what_was_missed(wait, ran);
	record->ended_at = min(now - ran, window_end);
	if (wait->sleeper.user_stack == STACK_COPIED || wait->waker.user_stack == STACK_COPIED ||
	    since < (cut_at & ~FOUND_ASLEEP))
		kept = send(record, sizeof(*record), since & FOUND_ASLEEP) ||
		       count_loss(LOSS_RING_FULL);
	else if (wait->sleeper.idle)
		put_aside(ASIDE_IDLE, &wait->sums);
	else
		kept = add_to_row(wait);
	if (!kept)
		put_aside(ASIDE_OVERFLOW, &wait->sums);
	return 0;
}

/*
 * Sends the wait `since` as far as `cut_at`, unless the thread wakes first. Its place in the ring
 * buffer is taken before the wait is claimed, so that it precedes any copy made for the thread's
 * next one.
 */
__noinline int cut_wait(struct thread *thread, __u32 owner, __u64 since, __u64 ran)
{
	struct wait_record *record;
	__u64 rest, until = bpf_ktime_get_ns() - ran;

	if (!thread)
		return 0;
	record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
	if (!record)
		return count_loss(LOSS_RING_FULL);
	describe_wait(record, thread, owner, since);
	record->ended_at = ran ? min(cut_at, until) : 0;
	if (!ran && (!thread->runnable_at || thread->runnable_at > cut_at))
		record->total.waker = (struct waker){ .source = WAKE_NOT_YET };
	rest = ran ? 0 : (cut_at & ~FOUND_ASLEEP) | (since & FOUND_ASLEEP);
	if (!measure(thread, since, min(cut_at, until), &record->total.sums) ||
	    __sync_val_compare_and_swap(&thread->since, since, rest) != since) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return 0;
	}
	count_what_was_missed(&record->total, ran);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}
