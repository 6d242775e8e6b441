/*
 * Which threads besides the targets get stacks while there is a journal.
 *
 * Reach follows blame. A process is in reach for a while after the targets' time was put down to
 * it: the hooks enter direct wakers, and the loader those further along. But by the time that a
 * server answers its first request, its stack would be gone. So a thread that a target wakes or
 * starts is lent a few stacks, and passes the loan on. Under --cgroup nothing is lent, as the other
 * cgroups are somebody else's.
 */
#pragma once

#include "abi/journal.h"
#include "waits/thread.h"

#define LOAN_SECONDS 3
#define LOAN_WAITS 16
#define LOAN_HOPS 6
/* A thread gets no more than these, unless it is blamed in between. */
#define MOST_LOANS 2

__u64 reach[REACH_SLOTS];
/* Set by the loader: the seconds since the trace began. */
__u32 reach_clock;

/* Any thread may turn out to be a waker, so all are watched, though without stacks until then. */
static __always_inline struct thread *watch_thread(struct task_struct *task)
{
	return is_observable(task) ? create_thread(task) : NULL;
}

static __always_inline bool is_blamed(__u32 pid)
{
	__u64 entry = reach[bounded(pid, REACH_SLOTS)];

	return (__u32)entry == pid && entry >> 32 > reach_clock;
}

/* All CPUs read the table, so it is written only when that changes it. */
static __always_inline void blame(__u32 pid)
{
	__u64 *slot = &reach[bounded(pid, REACH_SLOTS)], entry = reach_entry(pid, reach_clock);

	if (*slot != entry)
		*slot = entry;
}

static __always_inline bool is_on_loan(const struct loan *loan)
{
	return loan->waits && loan->until > reach_clock;
}

static __always_inline bool is_in_reach(const struct thread *thread, __u32 pid)
{
	return (thread->notes.flags & ENTRY_TRACED) || is_blamed(pid) || is_on_loan(&thread->loan);
}

/* For the wait that begins. */
static __always_inline bool take_reach(struct thread *thread, __u32 pid)
{
	if ((thread->notes.flags & ENTRY_TRACED) || is_blamed(pid)) {
		thread->loan.count = 0;
		return true;
	}
	if (!is_on_loan(&thread->loan))
		return false;
	thread->loan.waits--;
	return true;
}

/* `task` wakes or starts the thread `to`. With `freely`, it need not be on loan itself. */
static __always_inline void lend_reach(struct thread *to, const struct thread *from,
				       struct task_struct *task, bool freely)
{
	__u8 hops = freely ? LOAN_HOPS : is_on_loan(&from->loan) ? from->loan.hops : 0;

	if (!hops || target.cgroup_id || (task->flags & (PF_KTHREAD | PF_EXITING)) ||
	    (to->notes.flags & ENTRY_TRACED) || is_on_loan(&to->loan) ||
	    to->loan.count >= MOST_LOANS)
		return;
	to->loan = (struct loan){ reach_clock + LOAN_SECONDS, LOAN_WAITS, hops - 1,
				  to->loan.count + 1 };
}
