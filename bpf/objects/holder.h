/* From the id that a lock has for its owner to that task. */
#pragma once

#include "locks.h"
#include "objects/search.h"

#define XARRAY_SLOTS 64
/* Enough for the largest pid, which has 22 bits. */
#define XARRAY_LEVELS 4

static __always_inline bool is_xarray_node(__u64 entry)
{
	return (entry & 3) == 2 && entry > PAGE_SIZE_MIN;
}

/* The task with the id `number` in the pid namespace that `task` has at `level`, or 0. */
__noinline __u64 task_by_number(__u64 task, __u32 level, __u32 number)
{
	const struct upid *upid =
		upid_at(BPF_CORE_READ((const struct task_struct *)task, thread_pid), level);
	const struct pid_namespace *namespace = READ_MEMBER(upid, ns);
	__u64 entry;

	if (!bpf_core_field_exists(namespace->idr))
		return 0;
	entry = (__u64)READ_MEMBER(namespace, idr.idr_rt.xa_head);
	for (int depth = 0; depth < XARRAY_LEVELS && is_xarray_node(entry); depth++) {
		const struct xa_node *node = (const void *)(entry - 2);
		__u64 slot = (number >> (READ_MEMBER(node, shift) & 31)) % XARRAY_SLOTS;

		entry = read_word((const void *)node->slots + 8 * slot);
	}
	upid = upid_at((const void *)entry, level);
	if (!entry || (__u32)READ_MEMBER(upid, nr) != number)
		return 0;
	return task_of_pid((const void *)entry);
}

static __always_inline bool has_ended(const struct task_struct *task)
{
	return READ_MEMBER(task, exit_state);
}
