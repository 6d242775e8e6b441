/* flock, POSIX and OFD locks, by the path of their file. */
#pragma once

#include "objects/file.h"
#include "objects/holder.h"

/* Requests queue behind one another, and the first behind the lock that was granted. */
#define MOST_QUEUED_REQUESTS 4096
#define SEARCHED_DESCRIPTORS SEARCHED_STACK_WORDS

#define read_file_lock(lock, member) \
	(bpf_core_type_exists(struct file_lock_core) ? \
		 (__u64)BPF_CORE_READ((const struct file_lock_core *)(lock), flc_##member) : \
		 (__u64)BPF_CORE_READ((const struct file_lock *)(lock), fl_##member))

static __always_inline __u64 request_of_queue(__u64 head)
{
	head -= bpf_core_field_offset(struct wait_queue_head___list, head);
	if (bpf_core_type_exists(struct file_lock_core))
		return (__u64)container_by_core(head, struct file_lock_core, flc_wait);
	return (__u64)container_by_core(head, struct file_lock, fl_wait);
}

/* The sleeper is alone in its request's wait queue, and its entry for that is on its stack. */
__noinline __u64 own_lock_request(struct object_search *search, __u64 file)
{
	__u64 start;

	if (!search)
		return 0;
	start = read_outer_stack(search);
	for (int tries = 0; tries < MOST_LOOKALIKES; tries++) {
		const struct wait_queue_entry *entry;
		const struct list_head *head;
		__u64 request;
		__u32 word = find_on_stack(search, search->task);

		if (word == SEARCHED_STACK_WORDS)
			break;
		entry = container_by_core(start + word * 8ULL, struct wait_queue_entry, private);
		head = BPF_CORE_READ(entry, entry.next);
		request = request_of_queue((__u64)head);
		if (BPF_CORE_READ(head, next) == &entry->entry &&
		    read_file_lock(request, file) == file)
			return request;
	}
	return 0;
}

static long step_to_blocker(__u32 index, __u64 *lock)
{
	__u64 blocker = read_file_lock(*lock, blocker);

	if (blocker)
		*lock = blocker;
	return !blocker;
}

/* Among its first descriptors. This overwrites the search's copy of the stack. */
__noinline int has_file_open(struct object_search *search, __u64 task, __u64 file)
{
	const struct fdtable *table = BPF_CORE_READ((const struct task_struct *)task, files, fdt);
	__u64 count = BPF_CORE_READ(table, max_fds);

	if (!search)
		return false;
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(count) : "i"(SEARCHED_DESCRIPTORS));
	bpf_probe_read_kernel(search->stack, count * 8, BPF_CORE_READ(table, fd));
	/* What lies past the descriptors is left over from the stack. */
	for (int tries = 0; tries < MOST_LOOKALIKES; tries++) {
		__u32 word = find_on_stack(search, file);

		if (word < count || word == SEARCHED_STACK_WORDS)
			return word < count;
	}
	return false;
}

/*
 * A POSIX lock belongs to a process. The others belong to an open file, and the process that took
 * one may since have left that to others.
 */
static __always_inline void find_locker(struct object_search *search, __u64 lock)
{
	__u64 locker = task_by_number(search->task, 0, read_file_lock(lock, pid));
	bool still_holds;

	search->lock.held_by_process = true;
	if ((read_file_lock(lock, flags) & (FL_POSIX | FL_OFDLCK)) == FL_POSIX) {
		still_holds = (__u64)BPF_CORE_READ((const struct task_struct *)locker, files) ==
			      read_file_lock(lock, owner);
	} else {
		search->lock.holding_file = read_file_lock(lock, file);
		still_holds = has_file_open(search, locker, search->lock.holding_file);
	}
	search->holder = still_holds ? locker : 0;
}

__noinline int name_file_lock(struct object_search *search)
{
	__u64 file, request, lock;

	if (!search)
		return 0;
	file = file_of_call(search);
	request = lock = file ? own_lock_request(search, file) : 0;
	if (!request)
		return 0;
	if (bpf_loop(MOST_QUEUED_REQUESTS, step_to_blocker, &lock, 0) < MOST_QUEUED_REQUESTS &&
	    lock != request)
		find_locker(search, lock);
	name_by_path(search, OBJECT_LOCK, file);
	return 0;
}
