/* Finds what a thread waits on. Each kind of object has a header of its own. */
#pragma once

#include "objects/descriptor.h"
#include "objects/file_lock.h"
#include "objects/futex.h"
#include "objects/io_uring.h"
#include "objects/kernel_lock.h"
#include "objects/lookup.h"
#include "objects/memory.h"
#include "objects/poll.h"
#include "objects/process.h"

/* Some threads have no call of their own, though they may have their creator's registers. */
static __always_inline enum call call_of(struct task_struct *task, const struct pt_regs *regs)
{
	return task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING) ? CALL_OTHER :
									arch_call(task, regs);
}

static __always_inline void begin_search(struct object_search *search, struct task_struct *task,
					 const struct pt_regs *regs, enum call call, __u32 state,
					 __u64 place)
{
	const struct fdtable *table = task->files->fdt;

	search->task = (__u64)task;
	search->regs = (__u64)regs;
	search->descriptors = (__u64)table->fd;
	search->descriptor_count = table->max_fds;
	search->call = call;
	arch_read_arguments(regs, search->arguments);
	search->state = state;
	search->place = place;
	search->holder = search->id = 0;
	search->lock.absent_owner = search->lock.holding_file = 0;
	search->lock.held_by_process = false;
}

/* For the waits whose object needs none of the process's own memory to be found. */
__noinline int find_in_kernel(struct object_search *search)
{
	if (!search)
		return 0;
	switch (search->call) {
	case CALL_READ:
	case CALL_WRITE:
	case CALL_ON_DESCRIPTOR:
	case CALL_CONNECT:
		return name_open_file(search, file_of_call(search));
	case CALL_WAIT4:
	case CALL_WAITID:
		return name_awaited_child(search);
	case CALL_FILE_LOCK:
		return name_file_lock(search);
	case CALL_NONE:
		return name_open_file(search, faulted_file(search));
	case CALL_OTHER:
		name_looked_up(search);
		return search->id ? 0 : name_open_file(search, file_of_io_worker(search->task));
	default:
		return 0;
	}
}

/* `foreign` is as for read_user(). */
static __always_inline void find_by_call(struct object_search *search, struct task_struct *foreign)
{
	switch (search->call) {
	case CALL_CONNECT:
		if (!name_unix_destination(search, foreign))
			find_in_kernel(search);
		break;
	case CALL_POLL:
		if ((__u32)search->arguments[1] == 1)
			name_open_file(search, only_polled_file(search, foreign));
		break;
	case CALL_FUTEX:
		if (may_be_join(search))
			name_joined_thread(search);
		if (!search->id)
			name_futex(search, foreign);
		break;
	case CALL_READ:
	case CALL_WRITE:
		name_open_file(search, foreign ? file_of_call(search) :
						 file_at(search, search->arguments[0]));
		break;
	default:
		find_in_kernel(search);
	}
}

/* Of several descriptors, the one that matters shows only when the wait ends. */
static __always_inline bool waits_for_any(enum call call, const struct pt_regs *regs)
{
	__u64 arguments[CALL_ARGUMENTS];

	arch_read_arguments(regs, arguments);
	return call == CALL_SELECT || call == CALL_EPOLL ||
	       (call == CALL_POLL && (__u32)arguments[1] != 1);
}

static __always_inline __u64 find_object(struct object_search *search, struct task_struct *task,
					 __u32 state, __u64 place, struct task_struct *foreign)
{
	const struct pt_regs *regs = registers_of(task);
	enum call call = call_of(task, regs);

	if (!search || !(state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE)) ||
	    (!(state & TASK_UNINTERRUPTIBLE) && waits_for_any(call, regs)))
		return 0;
	begin_search(search, task, regs, call, state, place);
	search->late = foreign;
	if (state & TASK_UNINTERRUPTIBLE)
		name_memory_limit(search);
	if (!search->id && (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
		name_kernel_lock(search);
	if (!search->id)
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
