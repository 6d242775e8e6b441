/*
 * Follows a wait through the threads that woke it.
 *
 * Each thread remembers its last waits, and with each the chain that explained it. At a wakeup the
 * time for which the wakee was blocked is laid over the waker's memory. The wait that covers most
 * of it becomes the next link, and hands on its own chain in proportion. So nothing is ever walked,
 * and the cost follows the length of the chain.
 *
 * Older verifiers go through a global function even if only dead code calls it. So each looks at
 * `waits.hops` first.
 */
#pragma once

#include "waits/throttling.h"

#define PAST_WAITS 3
#define FIRST_ORDER 0x03020100U

/* A run of waits in one place with nothing delivered in between, as in an fsync, counts as one. */
struct past_wait {
	__u64 from, to; /* from the first one's start to the last one's wakeup */
	__u64 blocked_ns, queued_ns; /* within that */
	__u64 ran_at;
	__u64 preempted_ns; /* from then to the next wait */
	/* The rest is of the run's longest wait. */
	__u64 explained_ns;
	struct link link;
	struct chain chain;
};

struct history {
	/* A byte for each slot, XOR FIRST_ORDER: that of the present wait, then the latest... */
	__u32 order;
	bool delivered; /* it has woken a user thread since its last wait */
	bool throttled; /* its last long stay on a run queue was */
	struct past_wait slots[PAST_WAITS + 1];
};

/* Apart from `threads`, so that it costs nothing unless wakers are followed. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct history);
} histories SEC(".maps");

static __always_inline struct history *history_of(struct task_struct *task)
{
	return waits.hops ? bpf_task_storage_get(&histories, task, NULL, 0) : NULL;
}

/* Any thread may turn out to be a waker, so all are watched, though without stacks until then. */
static __always_inline struct thread *watch_thread(struct task_struct *task)
{
	if (!is_observable(task))
		return NULL;
	if (!bpf_task_storage_get(&histories, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE))
		count_loss(LOSS_NO_THREAD_STATE);
	return create_thread(task);
}

/* 0 is the present wait, 1 the latest that is over. */
static __always_inline struct past_wait *wait_of_age(struct history *history, __u32 age)
{
	return &history->slots[bounded((history->order ^ FIRST_ORDER) >> 8 * age, PAST_WAITS + 1)];
}

struct span {
	__u64 from, to;
};

static __always_inline __u64 overlap(struct span span, __u64 from, __u64 to)
{
	from = max(from, span.from);
	to = min(to, span.to);
	return to > from ? to - from : 0;
}

/* ns * part / whole, to one part in 65,536, for times of up to three days. */
static __always_inline __u64 portion(__u64 ns, __u64 part, __u64 whole)
{
	if (!ns || part >= whole)
		return ns;
	return ns * ((part << 16) / whole) >> 16;
}

/* Lays one past wait, and the time from it to `next`, over the span. Returns its blocked part. */
static __always_inline __u64 lay_over(struct span span, const struct past_wait *past, __u64 next,
				      __u64 *running, __u64 *queued)
{
	__u64 ran_at = max(past->ran_at, window_start), after = overlap(span, ran_at, next);
	__u64 within = overlap(span, past->from, past->to), blocked = 0, waiting = 0;

	if (after)
		waiting = min(portion(past->preempted_ns, after, next - ran_at), after);
	if (within) {
		blocked = portion(past->blocked_ns, within, past->to - past->from);
		waiting += portion(past->queued_ns, within, past->to - past->from);
	}
	*running += after + within - blocked - waiting;
	*queued += waiting + overlap(span, past->to, past->ran_at);
	return blocked;
}

/* Fills in the direct waker's parts. Returns the age of its wait that covers most, or 0. */
__noinline int divide_wait(struct past_wait *wait, struct history *waker)
{
	__u64 running = 0, queued = 0, most = 0, next, *parts;
	struct span span;
	__u32 best = 0;

	if (!waits.hops || !wait || !waker)
		return 0;
	span = (struct span){ wait->to - wait->explained_ns, wait->to };
	next = span.to;
#pragma nounroll
	for (__u32 age = 1; age <= PAST_WAITS && next > span.from; age++) {
		const struct past_wait *past = wait_of_age(waker, age);
		__u64 blocked = lay_over(span, past, next, &running, &queued);

		if (blocked > most) {
			most = blocked;
			best = age;
		}
		next = past->from;
	}
	parts = wait->chain.hops[0].parts_ns;
	parts[PART_RUNNING] = running;
	parts[PART_QUEUED] = waker->throttled ? 0 : queued;
	parts[PART_THROTTLED] = waker->throttled ? queued : 0;
	parts[PART_ELSEWHERE] =
		wait->explained_ns - min(running + queued + most, wait->explained_ns);
	return best;
}

static __always_inline __u64 sum_of_parts(const struct hop_account *hop)
{
	return hop->parts_ns[PART_RUNNING] + hop->parts_ns[PART_QUEUED] +
	       hop->parts_ns[PART_THROTTLED] + hop->parts_ns[PART_ELSEWHERE];
}

/* Appends `cause` and its chain to the chain of `wait`, which is thread `tid`'s. */
__noinline int extend_chain(struct past_wait *wait, const struct past_wait *cause, __u32 tid)
{
	const struct link *link;
	__u64 covered, left, woken_at;

	if (!waits.hops || !wait || !cause)
		return 0;
	left = covered = wait->explained_ns - sum_of_parts(&wait->chain.hops[0]);
	link = &cause->link;
	woken_at = cause->to;
#pragma nounroll
	for (__u32 i = 0; i < MAX_HOPS; i++) {
		struct hop_account *hop = &wait->chain.hops[i];
		const struct hop_account *theirs = &cause->chain.hops[i];

		if (woken_at + wait->explained_ns <= wait->to) {
			hop->parts_ns[PART_RUNNING] += left;
			break;
		}
		/* The last hop may still name an interrupt, but no further thread. */
		if (i + 1 == MAX_HOPS || (link->waker.source == WAKE_TASK &&
					  (i + 1 >= waits.hops || link->waker.tid == tid))) {
			hop->parts_ns[PART_ELSEWHERE] += left;
			break;
		}
		hop->link = *link;
		hop->woken_at = woken_at;
		wait->chain.links = i + 1;
#pragma unroll
		for (int part = 0; part < HOP_PARTS; part++)
			hop[1].parts_ns[part] =
				portion(theirs->parts_ns[part], covered, cause->explained_ns);
		left -= min(sum_of_parts(&hop[1]), left);
		if (i >= cause->chain.links)
			break;
		link = &theirs->link;
		woken_at = theirs->woken_at;
	}
	return 0;
}

/* At a wakeup. `waker` is NULL for an interrupt, and for a thread that cannot be watched. */
__noinline int explain_wait(struct thread *thread, struct history *own, struct history *waker)
{
	struct past_wait *wait;
	__u64 since, now;
	__u32 age;

	if (!waits.hops || !thread || !own)
		return 0;
	wait = wait_of_age(own, 0);
	since = *(volatile __u64 *)&thread->since;
	now = bpf_ktime_get_ns();
	wait->to = now;
	wait->explained_ns = since ? now - min(max(since, window_start), now) : 0;
	wait->chain.links = 0;
	__builtin_memset(wait->chain.hops[0].parts_ns, 0, sizeof(wait->chain.hops[0].parts_ns));
	if (!waker) {
		if (thread->waker.source == WAKE_TASK)
			wait->chain.hops[0].parts_ns[PART_ELSEWHERE] = wait->explained_ns;
		return 0;
	}
	age = divide_wait(wait, waker);
	if (age)
		extend_chain(wait, wait_of_age(waker, age % (PAST_WAITS + 1)),
			     thread->sleepers[bounded(since, 2)].tid);
	return 0;
}

static __always_inline bool in_same_place(const struct link *a, const struct link *b)
{
	if (a->user_stack != b->user_stack)
		return false;
	return a->user_stack >> 63 || (a->kernel_stack >> 63 && a->kernel_stack == b->kernel_stack);
}

/* The two are now one, in the slot of the longer. */
static __always_inline void merge_with_latest(struct history *history, struct past_wait *wait,
					      struct past_wait *latest, __u32 order)
{
	wait->blocked_ns += latest->blocked_ns;
	wait->queued_ns = latest->queued_ns + latest->preempted_ns + latest->ran_at - latest->to;
	wait->from = latest->from;
	if (wait->explained_ns < latest->explained_ns)
		__builtin_memcpy(latest, wait, offsetof(struct past_wait, explained_ns));
	else
		history->order = ((order & 0xffff0000) | __builtin_bswap16(order)) ^ FIRST_ORDER;
}

/* Files the wait that has just ended. */
__noinline int remember_wait(struct history *history, const struct thread *thread,
			     const struct wait_total *total, __u64 ran_at)
{
	struct past_wait *wait, *latest;
	__u32 order;

	if (!waits.hops || !history || !thread || !total)
		return 0;
	order = history->order ^ FIRST_ORDER;
	wait = wait_of_age(history, 0);
	latest = wait_of_age(history, 1);
	if (total->sums.runq_ns >= LEAST_THROTTLE_NS)
		history->throttled = total->sleeper.throttled;
	if (total->sleeper.state == TASK_RUNNING) {
		latest->preempted_ns += total->sums.runq_ns;
		return 0;
	}
	wait->from = min(max(thread->began, window_start), ran_at);
	wait->to = min(max(wait->to, wait->from), ran_at);
	wait->blocked_ns = wait->to - wait->from;
	wait->queued_ns = wait->preempted_ns = 0;
	wait->ran_at = ran_at;
	wait->link = (struct link){ total->sleeper.user_stack, total->sleeper.kernel_stack,
				    total->waker };
	if (!history->delivered && in_same_place(&wait->link, &latest->link))
		merge_with_latest(history, wait, latest, order);
	else
		history->order = (order << 8 | order >> 24) ^ FIRST_ORDER;
	history->delivered = false;
	return 0;
}

/* The chain of the wait that is ending. Only a wakeup that was seen has made one. */
static __always_inline struct chain *chain_of(struct history *history, const struct waker *waker,
					      __u64 ended_at)
{
	struct past_wait *wait = wait_of_age(history, 0);

	if (waker->source == WAKE_PREEMPTED || waker->source == WAKE_NOT_YET)
		return NULL;
	if (waker->source == WAKE_UNKNOWN || waker->source == WAKE_SKIPPED) {
		wait->to = ended_at;
		wait->explained_ns = wait->chain.links = 0;
		__builtin_memset(wait->chain.hops[0].parts_ns, 0,
				 sizeof(wait->chain.hops[0].parts_ns));
	}
	return &wait->chain;
}
