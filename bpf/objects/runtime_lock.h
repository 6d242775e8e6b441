/* A language runtime's own locks, which the walk of the thread's stack has found. */
#pragma once

#include "objects/futex.h"
#include "unwind/walker.h"

/*
 * The task whose pthread_t is `holder`. glibc keeps a thread's id in that structure, at the place
 * that it asks the kernel to clear at exit, so the current task shows where.
 */
static __always_inline __u64 task_of_pthread(const struct task_struct *task, __u64 self,
					     __u64 holder)
{
	__u64 into = (__u64)BPF_CORE_READ(task, clear_child_tid) - self;
	const struct task_struct *found;
	__u32 number = 0;

	if (!self || !holder || holder == self || into >= PAGE_SIZE_MIN)
		return 0;
	bpf_probe_read_user(&number, sizeof(number), (void *)(holder + into));
	found = (const void *)task_by_number((__u64)task, BPF_CORE_READ(task, thread_pid, level),
					     number);
	if (!found || BPF_CORE_READ(found, mm) != BPF_CORE_READ(task, mm) ||
	    (__u64)BPF_CORE_READ(found, clear_child_tid) != holder + into)
		return 0;
	return (__u64)found;
}

/* The task that holds the lock in the walker's `script`, or 0. */
__noinline __u64 runtime_lock_holder(struct walker *walker)
{
	return walker ? task_of_pthread((const void *)walker->task, walker->script.self,
					walker->script.holder) :
			0;
}

/* Returns the id of that lock. */
__noinline __u64 runtime_lock_object(struct walker *walker, __u64 holder, __u64 place)
{
	struct object_search *search = array_at(&object_searches, 0);
	bool is_gil;

	if (!walker || !search)
		return 0;
	is_gil = walker->script.layout.kind == RUNTIME_PYTHON;
	search->place = place;
	search->holder = holder;
	if (is_new_object(search, OBJECT_LOCK, mix(1, walker->script.lock))) {
		search->record.facts.form = is_gil ? NAME_GIL : NAME_MONITOR;
		search->record.facts.number = walker->script.lock;
		announce_object(search);
	}
	return search->id;
}
