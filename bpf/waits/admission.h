/* Which waits are counted, and which get stacks. The hooks and the iterators ask alike. */
#pragma once

#include "waits/journal.h"
#include "waits/reach.h"

static __always_inline bool state_wanted(__u32 state)
{
	/* An idle kernel thread has the D bit too, but is not what --state 2 asks for. */
	if (state & TASK_NOLOAD)
		state &= ~TASK_UNINTERRUPTIBLE;
	return !waits.by_state || (waits.state_mask ? state & waits.state_mask : !state);
}

static __always_inline bool wait_wanted(struct task_struct *task, __u32 state)
{
	return (task->flags & PF_KTHREAD ? waits.kernel_threads : waits.user_threads) &&
	       state_wanted(state);
}

/* Whether the wait that is about to begin matters, if only to explain others'. */
static __always_inline bool admit(struct thread *thread, struct task_struct *task, bool traced,
				  __u32 state)
{
	thread->counted = traced && wait_wanted(task, state);
	if (has_journal())
		note_for_journal(thread, task, traced, state);
	return has_journal() || thread->counted;
}

/* Call it once for each wait. */
static __always_inline bool gets_stacks(struct thread *thread, const struct sleeper *sleeper)
{
	if (!has_journal())
		return !sleeper->idle;
	if (sleeper->tid) {
		thread->notes.pid = sleeper->pid;
		thread->notes.tid = sleeper->tid;
	}
	thread->in_reach = take_reach(thread, sleeper->pid);
	return thread->in_reach;
}
