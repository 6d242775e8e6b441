/* Turns a thread's wait into sums. */
#pragma once

#include "abi/histogram.h"
#include "waits/journal.h"
#include "waits/rows.h"
#include "waits/throttling.h"

/* False if none of the wait lies in the window, or -m or -M rules it out. */
static __always_inline bool sum_up(const struct thread *thread, wait_claim claim, __u64 until,
				   struct wait_sums *sums)
{
	__u64 start = max(claim_start(claim), window_start), end = min(until, window_end);
	__u64 whole = end - max(thread->began, window_start);
	__u64 runnable = thread->runnable_at ? min(max(thread->runnable_at, start), end) : end;

	if (start >= end) {
		*sums = (struct wait_sums){};
		return false;
	}
	*sums = (struct wait_sums){ 1, runnable - start, end - runnable,
				    waits.whole_lengths ? whole : end - start };
	return whole >= waits.min_ns && whole <= waits.max_ns;
}

/* As sum_up(), and notes in the sleeper what follows from the sums. */
static __always_inline bool measure(const struct thread *thread, wait_claim claim, __u64 until,
				    struct wait_total *wait)
{
	bool wanted = sum_up(thread, claim, until, &wait->sums);

	if (!wait->sums.count)
		return false;
	if (waits.hist && !waits.causes)
		wait->sleeper.octave = highest_bit(wait->sums.blocked_ns + wait->sums.runq_ns);
	wait->sleeper.throttled = was_throttled(thread, wait->sums.runq_ns);
	return wanted;
}

static __always_inline void describe_wait(struct wait_total *wait, const struct thread *thread,
					  wait_claim claim)
{
	wait->sleeper = *sleeper_of(thread, claim);
	wait->waker = thread->waker;
	/* A waker left over from a sleep that was called off must not be blamed. */
	if (wait->sleeper.state == TASK_RUNNING)
		wait->waker = (struct waker){ .source = WAKE_PREEMPTED };
	else if (wait->sleeper.user_stack == STACK_SKIPPED)
		wait->waker = (struct waker){ .source = WAKE_SKIPPED };
	else if (wait->waker.source == WAKE_UNKNOWN)
		wait->waker = (struct waker){};
	else if (waits.objects && thread->ending_object)
		wait->sleeper.object = thread->ending_object;
	/* Only now, so that a name which was looked up during the wait is used for it. */
	use_script_name(wait->sleeper.comm, wait->sleeper.pid, wait->sleeper.tid);
	use_script_name(wait->waker.name, wait->waker.pid, wait->waker.tid);
}

static __always_inline void count_what_was_missed(const struct wait_total *wait, __u64 ran)
{
	if (ran)
		count_loss(LOSS_SWITCH_MISSED);
	if (wait->waker.source == WAKE_UNKNOWN && !wait->sleeper.idle)
		count_loss(LOSS_WAKER_MISSED);
}

/* Counts the wait of a thread that was switched in `ran` nanoseconds before `now`. */
__noinline int end_wait(struct thread *thread, __u64 now, __u64 ran)
{
	struct wait_record *record = array_at(&wait_scratches, 0);
	struct wait_total *wait;
	bool counted;
	wait_claim claim;

	if (!thread || !record)
		return 0;
	wait = &record->total;
	claim = __sync_lock_test_and_set(&thread->claim, NO_CLAIM);
	if (!claim)
		return 0;
	describe_wait(wait, thread, claim);
	/* The waker of a preempted thread may still be at work, and end its next wait. */
	if (wait->sleeper.state != TASK_RUNNING)
		thread->waker.source = WAKE_UNKNOWN;
	if (waits.wall)
		thread->running_since = now - ran;
	if (has_pauses()) {
		thread->sums.ran_at = now - ran;
		if (thread->runnable_at > 1 && thread->runnable_at < now - ran)
			thread->sums.delay += now - ran - thread->runnable_at;
	}
	counted = measure(thread, claim, now - ran, wait) && thread->counted;
	if (waits.causes && wait->sleeper.throttled)
		thread->notes.limit = find_limit(array_at(&walkers, 0), thread->notes.task);
	if (has_journal())
		journal_wait(thread, wait, claim, counted, now, now - ran);
	if (!counted)
		return 0;
	count_what_was_missed(wait, ran);
	if (waits.only_causes) {
		wait->waker = (struct waker){ .source = WAKE_SKIPPED };
		wait->sleeper.object = 0;
	}
	record->header.kind = RECORD_WAIT;
	record->ended_at = min(now - ran, window_end);
	keep(record, claim);
	return 0;
}

/* Zero, unless the kernel did not run us when it switched the thread in: some skip events. */
static __always_inline __u64 run_unseen(const struct thread *thread, struct task_struct *task)
{
	return task->se.sum_exec_runtime - thread->cpu_time;
}

/* For the current task. The journal must have its wait before anything that it then does. */
static __always_inline void end_missed_wait(struct thread *thread, struct task_struct *task)
{
	if (thread->claim && !is_behind(thread))
		end_wait(thread, bpf_ktime_get_ns(), run_unseen(thread, task));
}

/* Takes the part up to `cut_at` off the wait of `claim`. False if there is none, or it is over. */
static __always_inline bool claim_part(struct thread *thread, wait_claim claim, __u64 until,
				       __u64 ran, struct wait_total *part)
{
	wait_claim rest = ran ? NO_CLAIM : claim_of(cut_at, claim_author(claim));

	if (!measure(thread, claim, min(cut_at, until), part) ||
	    __sync_val_compare_and_swap(&thread->claim, claim, rest) != claim)
		return false;
	if (ran)
		thread->running_since = until;
	return true;
}

static __always_inline int cut_without_room(struct thread *thread, wait_claim claim, __u64 until,
					    __u64 ran)
{
	static struct wait_total part;
	bool idle = sleeper_of(thread, claim)->idle;

	if (!claim_part(thread, claim, until, ran, &part))
		return 0;
	put_aside(idle ? ASIDE_IDLE : ASIDE_OVERFLOW, epoch - 1, &part.sums);
	return count_loss(LOSS_RING_FULL);
}

/* The waker of a wait that a report finds under way, as of `at`. */
static __always_inline void describe_under_way(struct wait_total *wait, const struct thread *thread,
					       wait_claim claim, __u64 at, __u64 ran)
{
	describe_wait(wait, thread, claim);
	if (!ran && (!thread->runnable_at || thread->runnable_at > at))
		wait->waker = (struct waker){ .source = WAKE_NOT_YET };
}

/* Sends the wait of `claim` as far as `cut_at`, unless the thread wakes first. */
__noinline int cut_wait(struct thread *thread, wait_claim claim, __u64 ran)
{
	__u64 until = bpf_ktime_get_ns() - ran;
	struct wait_record *record;

	if (!thread)
		return 0;
	record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
	if (!record)
		return cut_without_room(thread, claim, until, ran);
	record->header.kind = RECORD_WAIT;
	record->ended_at = ran ? min(cut_at, until) : 0;
	describe_under_way(&record->total, thread, claim, cut_at, ran);
	if (!claim_part(thread, claim, until, ran, &record->total)) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return 0;
	}
	count_what_was_missed(&record->total, ran);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}

/* Set by the loader: the time as of which list_wait() tells of waits. */
__u64 listed_at;

/* Sends the wait of `claim` as the journal would have it at `listed_at`, and leaves it whole. */
__noinline int list_wait(struct thread *thread, wait_claim claim, __u64 ran)
{
	__u64 until = min(bpf_ktime_get_ns() - ran, listed_at);
	static struct entry_record record;
	static struct wait_total wait;
	bool counted;

	if (!has_journal() || !thread)
		return 0;
	describe_under_way(&wait, thread, claim, listed_at, ran);
	/* Beside a profile, the report has just cut the wait here, and left nothing to measure. */
	counted = measure(thread, claim, until, &wait) ||
		  (waits.whole_lengths && thread->began < until);
	counted &= thread->counted;
	if (wait.sleeper.throttled)
		thread->notes.limit = find_limit(&iterator_walker, thread->notes.task);
	record.header.kind = RECORD_WAIT_UNDER_WAY;
	record.entry.kind = ENTRY_WAIT;
	record.entry.written = record.entry.ran = until;
	describe_entry(&record.entry, thread, &wait, claim, counted);
	/* If the thread has run meanwhile, the journal has its wait. */
	if (read_claim(thread) == claim && !send(&record, sizeof(record), false))
		count_loss(LOSS_RING_FULL);
	return 0;
}
