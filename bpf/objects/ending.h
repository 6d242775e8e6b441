/*
 * Finds the object of a wait as it ends: the descriptor that became ready, the child that exited,
 * or what was left unnamed at the start. This runs in the waker, so user memory is out of reach.
 */
#pragma once

#include "objects/find.h"

static __always_inline bool ends_with_object(enum call call, bool waker_exits)
{
	if (call == CALL_FUTEX || call == CALL_WAIT4 || call == CALL_WAITID)
		return waker_exits;
	return call == CALL_POLL || call == CALL_SELECT || call == CALL_EPOLL ||
	       call == CALL_IO_URING;
}

__noinline __u64 find_ready(struct object_search *search)
{
	if (!search)
		return 0;
	name_open_file(search, search->call == CALL_EPOLL ? file_that_ends_epoll(search) :
							    file_that_ends_poll(search));
	return search->id;
}

__noinline __u64 find_other_at_end(struct object_search *search)
{
	if (!search)
		return 0;
	switch (search->call) {
	case CALL_IO_URING:
		name_open_file(search, file_that_ends_io_uring(search));
		break;
	case CALL_FUTEX:
		if (search->waker)
			name_exiting_waker(search);
		if (!search->id && !search->place)
			name_variable(search, search->arguments[0]);
		break;
	case CALL_WAIT4:
	case CALL_WAITID:
		if (search->waker)
			name_exiting_waker(search);
		break;
	default:
		find_in_kernel(search);
	}
	return search->id;
}

static __always_inline __u64 find_at_end(struct object_search *search, enum call call)
{
	return call == CALL_POLL || call == CALL_SELECT || call == CALL_EPOLL ?
		       find_ready(search) :
		       find_other_at_end(search);
}

/* Short waits are too many to pay for it, and their waker says the same. */
static __always_inline bool may_show_other_end(enum call call, struct task_struct *waker,
					       __u64 began)
{
	return (call == CALL_READ || call == CALL_WRITE) && began &&
	       bpf_ktime_get_ns() - began >= ALWAYS_NAMED_NS &&
	       call_of(waker, registers_of(waker)) == (call == CALL_READ ? CALL_WRITE : CALL_READ);
}

/*
 * Returns the id that takes the place of `first`, which was found at the start, or 0. `began` is 0
 * if the wait is known to be short, or the thread is still on its way to sleep.
 */
static __always_inline __u64 ending_object(struct task_struct *task, struct task_struct *current,
					   bool by_task, __u64 first, __u64 began, __u64 place)
{
	bool waker_exits = by_task && current->flags & PF_EXITING;
	const struct pt_regs *regs = registers_of(task);
	enum call call = call_of(task, regs);
	struct object_search *search;
	__u64 id = first;
	bool other_end;

	if (call == CALL_POLL && first && !is_unnamed_object(first))
		return 0;
	other_end = by_task && may_show_other_end(call, current, began);
	if (!other_end && !ends_with_object(call, waker_exits) && !is_unnamed_object(first))
		return 0;
	search = array_at(&object_searches, 0);
	if (!search)
		return 0;
	begin_search(search, task, regs, call, task->__state, place);
	search->waker = by_task ? (__u64)current : 0;
	search->late = true;
	if (other_end) {
		search->place = 0;
		name_pipe_with_waker(search, arch_syscall_argument(registers_of(current)));
		if (search->id)
			return search->id;
	}
	if (ends_with_object(call, waker_exits))
		id = find_at_end(search, call);
	if (!is_unnamed_object(id) || !began || bpf_ktime_get_ns() - began < ALWAYS_NAMED_NS)
		return id;
	search->place = search->holder = search->id = 0;
	return find_at_end(search, call);
}
