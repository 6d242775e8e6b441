/*
 * Pauses. Where even bare hooks would cost the agent too much, the loader detaches them for part of
 * the time. Afterwards each thread is caught up from the sums that the kernel keeps itself: its
 * time on a CPU, its time on a run queue, and its count of switches. The rest of the pause it was
 * blocked.
 *
 *	   the wait that was under way      waits that nobody saw      the wait that is now
 *	---------------------|.......|  ..  ....  .  ...  ..  .....  |.........|--------
 *	                 paused_at                                          the hooks are back
 *
 * An iterator catches up all threads. A hook that meets one first does so itself. The old wait goes
 * to whoever takes its claim, and the time after it to whoever moves the thread into the new era.
 */
#pragma once

#include "waits/totals.h"

/* Set by the loader: when the last pause began. */
__u64 paused_at;

#define COMPARE_CLOCKS_EVERY_NS 10000000

/* In order: from READY on, a thread is off the CPU. */
enum posture {
	POSTURE_RUNNING,
	POSTURE_LEAVING, /* the CPU, whether to sleep or not */
	POSTURE_READY,
	POSTURE_ASLEEP,
};

/* What a thread did between its last known moment and `until`. */
struct lapse {
	__u64 until, blocked_ns, runq_ns;
	__u32 switches; /* that began a wait which has ended */
	bool slept; /* one of those may have been a sleep */
};

/* For the one hook that runs with interrupts on, where it must leave the walkers alone. */
DEFINE_MAP(exit_scratches, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, struct cgroup_record);

/* At a switch, where the scheduler has just read its clock. */
static __always_inline void compare_clocks(struct task_struct *task, __u64 now)
{
	const struct task_struct___slice *timed = (const void *)task;

	if (!has_pauses() || now < clocks_compared_at + COMPARE_CLOCKS_EVERY_NS)
		return;
	clock_lead = now - BPF_CORE_READ(timed, se.cfs_rq, rq, clock);
	clocks_compared_at = now;
}

static __always_inline enum posture posture_of(struct task_struct *task)
{
	if (is_on_cpu(task))
		return POSTURE_RUNNING;
	return state_found(task) == TASK_RUNNING ? POSTURE_READY : POSTURE_ASLEEP;
}

/* For how long a task that is off the CPU has been queued, which the kernel has yet to sum. */
static __always_inline __u64 queued_for(struct task_struct *task, __u64 now)
{
	__u64 since = task->sched_info.last_queued;

	return since ? min(excess(now, since + clock_lead), now - paused_at) : 0;
}

/* A wakeup that came after the pause began is that of a later wait. */
static __always_inline bool was_woken_in_sight(const struct thread *thread)
{
	return thread->runnable_at && thread->runnable_at <= paused_at;
}

static __always_inline void measure_lapse(struct lapse *lapse, const struct thread *thread,
					  struct task_struct *task, wait_claim claim,
					  enum posture posture)
{
	__u64 now = bpf_ktime_get_ns(), from = claim ? claim_start(claim) : thread->sums.ran_at;
	__u64 delay = task->sched_info.run_delay, off_cpu;
	__u32 sleeps = task->nvcsw - thread->sums.sleeps;
	bool in_sleep = posture == POSTURE_ASLEEP ||
			(posture == POSTURE_LEAVING && task->__state != TASK_RUNNING);

	from = claim ? max(from, window_start) : from;
	lapse->until = now;
	if (posture == POSTURE_READY)
		delay += queued_for(task, now);
	else if (posture != POSTURE_LEAVING)
		lapse->until = min(max(end_of_last_run(task) + clock_lead, from), now);
	off_cpu = excess(lapse->until - from, task->se.sum_exec_runtime - thread->cpu_time);
	/* A thread that was running has waited only since the pause began. */
	if (!claim)
		off_cpu = min(off_cpu, excess(lapse->until, paused_at));
	/* A report has counted this much of the stay on the queue. */
	if (claim && was_woken_in_sight(thread))
		delay -= excess(from, thread->runnable_at);
	lapse->runq_ns = min(excess(delay, thread->sums.delay), off_cpu);
	lapse->blocked_ns = off_cpu - lapse->runq_ns;
	lapse->switches = excess((__u32)count_switches(task) - thread->sums.switches,
				 posture != POSTURE_RUNNING);
	lapse->slept = sleeps > in_sleep;
}

/*
 * Returns when the old wait ended, and takes its time out of the lapse. That is known if the thread
 * has not slept again. Else all that is known is that the wait lasted until the pause.
 */
static __always_inline __u64 end_of_old_wait(struct thread *thread, wait_claim claim,
					     struct lapse *lapse)
{
	__u64 start = max(claim_start(claim), window_start), seen = excess(paused_at, start), ns;

	if (!was_woken_in_sight(thread)) {
		ns = lapse->slept ? min(seen, lapse->blocked_ns) : lapse->blocked_ns;
		lapse->blocked_ns -= ns;
		thread->runnable_at = start += ns;
		thread->waker = (struct waker){ .source = WAKE_SKIPPED };
		thread->notes.waker_flags = lapse->slept ? ENTRY_CUT_SHORT : 0;
		seen = 0;
	} else if (start < thread->runnable_at) {
		ns = min(thread->runnable_at - start, lapse->blocked_ns);
		lapse->blocked_ns -= ns;
		start += ns;
		seen = excess(seen, ns);
	}
	ns = lapse->switches ? min(seen, lapse->runq_ns) : lapse->runq_ns;
	lapse->runq_ns -= ns;
	return start + ns;
}

/* For time that finds no room in the ring buffer. A hook may interrupt the caller. */
static __always_inline int keep_without_room(const struct wait_sums *sums, bool idle)
{
	struct wait_sums *to = sums_aside(idle ? ASIDE_IDLE : ASIDE_OVERFLOW, epoch);

	if (to) {
		__sync_fetch_and_add(&to->count, sums->count);
		__sync_fetch_and_add(&to->blocked_ns, sums->blocked_ns);
		__sync_fetch_and_add(&to->runq_ns, sums->runq_ns);
		to->max_ns = max(to->max_ns, sums->max_ns);
	}
	return count_loss(LOSS_RING_FULL);
}

/* The caller submits it. NULL without a journal, or without room. */
static __always_inline struct entry_record *reserve_late_entry(__u8 kind, __u64 at)
{
	struct entry_record *late;

	if (!has_journal())
		return NULL;
	late = bpf_ringbuf_reserve(&records, sizeof(*late), 0);
	if (!late) {
		count_loss(LOSS_JOURNAL_FULL);
		return NULL;
	}
	late->header.kind = RECORD_LATE_ENTRY;
	late->entry =
		(struct journal_entry){ .written = at, .ran = at, .cpu = NO_CPU, .kind = kind };
	return late;
}

/* Both go through the ring buffer, which unlike the journal and the rows any context may write. */
__noinline int send_old_wait(struct thread *thread, wait_claim claim, __u64 end)
{
	struct wait_record *record;
	struct entry_record *late;
	struct wait_sums sums;
	bool counted;

	if (!waits.pauses || !thread)
		return 0;
	record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
	if (!record && thread->counted && sum_up(thread, claim, end, &sums))
		return keep_without_room(&sums, sleeper_of(thread, claim)->idle);
	if (!record)
		return count_loss(LOSS_RING_FULL);
	record->header.kind = RECORD_WAIT;
	record->ended_at = end;
	describe_wait(&record->total, thread, claim);
	counted = measure(thread, claim, end, &record->total) ||
		  (thread->began < end && !record->total.sums.count);
	counted &= thread->counted;
	if (!counted)
		record->total.sums = (struct wait_sums){};
	late = record->total.sleeper.user_stack != STACK_SKIPPED ?
		       reserve_late_entry(ENTRY_WAIT, end) :
		       NULL;
	if (late) {
		describe_entry(&late->entry, thread, &record->total, claim, counted);
		bpf_ringbuf_submit(late, BPF_RB_NO_WAKEUP);
	}
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}

static __always_inline int send_unseen_waits(const struct lapse *lapse, struct task_struct *task,
					     struct cgroup_record *scratch)
{
	__u64 cgroup = task->cgroups->dfl_cgrp->kn->id, count = max(lapse->switches, 1);
	const struct wait_sums sums = { lapse->switches, lapse->blocked_ns, lapse->runq_ns,
					(lapse->blocked_ns + lapse->runq_ns) / count + 1 };
	bool idle = is_idle_wait(task, TASK_INTERRUPTIBLE);
	struct wait_record *record;

	announce_cgroup(scratch, cgroup, (__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp, kn));
	record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
	if (!record)
		return keep_without_room(&sums, idle);
	*record = (struct wait_record){ .header.kind = RECORD_WAIT, .ended_at = lapse->until };
	record->total.sums = sums;
	record->total.sleeper = (struct sleeper){ .user_stack = STACK_SKIPPED,
						  .kernel_stack = STACK_SKIPPED,
						  .cgroup = cgroup,
						  .state = TASK_INTERRUPTIBLE,
						  .idle = idle };
	record->total.waker.source = WAKE_SKIPPED;
	read_ids(task, &record->total.sleeper.pid, &record->total.sleeper.tid);
	copy_comm(record->total.sleeper.comm, task);
	use_script_name(record->total.sleeper.comm, record->total.sleeper.pid,
			record->total.sleeper.tid);
	bpf_ringbuf_submit(record, ring_above(4) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	return 0;
}

/* For a thread that has not run since its wait began. Its wakeup may have come in the pause. */
static __always_inline void resume_wait(struct thread *thread, struct task_struct *task,
					enum posture posture)
{
	__u64 now = bpf_ktime_get_ns();

	if (posture != POSTURE_READY || thread->runnable_at)
		return;
	thread->waker = (struct waker){ .source = WAKE_SKIPPED };
	thread->notes.waker_flags = 0;
	join_queue(thread, task, now - queued_for(task, now));
}

/*
 * Counts all that the thread did unseen. Returns the time up to which it has, if the thread is left
 * without a wait, and else 0. `scratch` is the caller's own.
 */
static __always_inline __u64 catch_up(struct thread *thread, struct task_struct *task,
				      enum posture posture, struct cgroup_record *scratch)
{
	wait_claim claim = read_claim(thread);
	__u32 last_era = thread->era;
	struct lapse lapse;

	if (last_era == era && !paused)
		return 0;
	if (claim && posture >= POSTURE_READY &&
	    thread->sums.switches == (__u32)count_switches(task)) {
		resume_wait(thread, task, posture);
		thread->era = era;
		return 0;
	}
	measure_lapse(&lapse, thread, task, claim, posture);
	if (claim) {
		if (__sync_val_compare_and_swap(&thread->claim, claim, NO_CLAIM) != claim)
			return 0;
		send_old_wait(thread, claim, end_of_old_wait(thread, claim, &lapse));
	}
	if (__sync_val_compare_and_swap(&thread->era, last_era, era) != last_era)
		return 0;
	/* Without a sleep, what is missing from its CPU time was taken by a hypervisor. */
	if (!lapse.slept)
		lapse.blocked_ns = 0;
	if ((claim || thread->sums.ran_at) && lapse.blocked_ns + lapse.runq_ns &&
	    target_thread(task))
		send_unseen_waits(&lapse, task, scratch);
	thread->waker.source = WAKE_UNKNOWN;
	thread->running_since = 0;
	note_kernel_sums(thread, task);
	thread->sums.ran_at = lapse.until;
	if (posture == POSTURE_READY)
		thread->sums.delay += queued_for(task, lapse.until);
	return lapse.until;
}

/* A frame of its own leaves room in the caller's for a stack walk. */
static __noinline void catch_up_at_switch(struct thread *thread, struct task_struct *task,
					  enum posture posture)
{
	struct walker *walker = array_at(&walkers, 0);

	if (walker)
		catch_up(thread, task, posture, &walker->cgroup);
}

/* A thread that ends in a pause would take its sums with it. */
SEC("tp_btf/sched_process_exit")
int LIFE_PROG(on_exit_in_pause, struct task_struct *task)
{
	struct thread *thread = has_pauses() && paused ? known_thread(task) : NULL;
	struct cgroup_record *scratch = array_at(&exit_scratches, 0);
	struct entry_record *late;

	if (!thread || !scratch)
		return 0;
	catch_up(thread, task, POSTURE_RUNNING, scratch);
	late = reserve_late_entry(ENTRY_EXIT, bpf_ktime_get_ns());
	if (!late)
		return 0;
	name_in_entry(&late->entry, task);
	late->entry.switches++; /* for its last, which is still to come */
	bpf_ringbuf_submit(late, BPF_RB_NO_WAKEUP);
	return 0;
}
