/* Finds what a thread waits on. Each kind of object has a header of its own. */
#pragma once

#include "objects/descriptor.h"

static __always_inline void begin_search(struct object_search *search, struct task_struct *task,
					 __u32 state, __u64 place)
{
	const struct pt_regs *regs = (void *)bpf_task_pt_regs(task);

	search->task = (__u64)task;
	search->regs = (__u64)regs;
	search->descriptors = (__u64)task->files->fdt;
	/* These have no call of their own, though they may have their creator's registers. */
	search->call = task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING) ?
			       CALL_OTHER :
			       arch_call(task, regs);
	arch_read_arguments(regs, search->arguments);
	search->state = state;
	search->place = place;
	search->holder = search->id = 0;
}

/* `foreign` is as for read_user(). */
static __always_inline void find_by_call(struct object_search *search, struct task_struct *foreign)
{
	switch (search->call) {
	case CALL_READ:
	case CALL_WRITE:
	case CALL_ON_DESCRIPTOR:
		name_open_file(search, file_at(search, search->arguments[0]));
		break;
	}
}

static __always_inline __u64 find_object(struct object_search *search, struct task_struct *task,
					 __u32 state, __u64 place, struct task_struct *foreign)
{
	if (!search || !(state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE)))
		return 0;
	begin_search(search, task, state, place);
	find_by_call(search, foreign);
	return search->id;
}

/* Returns the id of what the current task is about to wait on, or 0. */
__noinline __u64 own_object(__u32 state, __u64 place)
{
	return find_object(array_at(&object_searches, 0), bpf_get_current_task_btf(), state, place,
			   NULL);
}

/* The same for a task that is asleep, from a sleepable iterator. */
static __always_inline __u64 resting_object(struct task_struct *task, __u32 state)
{
	return find_object(&iterator_search, task, state, 0, task);
}
