/*
 * Which descriptor ends a wait in poll, select or epoll. These functions run inside the wakeup, and
 * the waker holds the lock of the queue that it wakes. That tells its queue from all the others,
 * and an event from a timeout or a signal.
 */
#pragma once

#include "objects/search.h"
#include "waitqueue.h"

#define MOST_POLLED_QUEUES 1024
/* What `ovflist` holds while nobody is collecting events. */
#define EP_UNACTIVE_PTR (~0ULL)

static __always_inline bool is_being_woken(const struct wait_queue_head *queue)
{
	return bpf_core_field_exists(queue->lock.rlock.raw_lock.locked) &&
	       BPF_CORE_READ(queue, lock.rlock.raw_lock.locked);
}

/* The newest event is the last on the list, or the first of those that had to wait beside it. */
__noinline __u64 file_that_ends_epoll(struct object_search *search)
{
	const struct eventpoll *epoll;
	const struct list_head *last;
	const struct epitem *item;
	const struct file *file;

	if (!search)
		return 0;
	file = (const void *)file_at(search, search->arguments[0]);
	epoll = BPF_CORE_READ(file, private_data);
	if (!file || BPF_CORE_READ(epoll, file) != file || !is_being_woken(&epoll->wq))
		return 0;
	item = BPF_CORE_READ(epoll, ovflist);
	if ((__u64)item == EP_UNACTIVE_PTR) {
		last = BPF_CORE_READ(epoll, rdllist.prev);
		if (last == &epoll->rdllist)
			return 0;
		item = container_by_core(last, struct epitem, rdllink);
	}
	return (__u64)BPF_CORE_READ(item, ffd.file);
}

/* An earlier call may have left its like on the stack, but that is on no queue any more. */
static __always_inline bool is_poll_under_way(const struct poll_wqueues *poll)
{
	const struct poll_table_entry *first = poll->inline_entries;

	return BPF_CORE_READ(first, wait.private) == poll &&
	       BPF_CORE_READ(first, wait.entry.next, prev) == &first->wait.entry;
}

/*
 * The struct poll_wqueues on the sleeper's stack, or 0. The kernel starts each call at a random
 * depth, but it mostly lies as far from the stack's end as the last one did.
 */
__noinline __u64 find_poll(struct object_search *search)
{
	__u64 start, end, *depth;

	if (!search)
		return 0;
	depth = search->call == CALL_POLL ? &search->poll_depths[0] : &search->poll_depths[1];
	end = arch_kernel_stack_pointer(searched_task(search));
	if (end + *depth < search->regs && is_poll_under_way((const void *)end + *depth))
		return end + *depth;
	start = read_outer_stack(search) - bpf_core_field_offset(struct poll_wqueues, polling_task);
	for (int tries = 0; tries < MOST_LOOKALIKES; tries++) {
		__u32 word = find_on_stack(search, search->task);

		if (word == SEARCHED_STACK_WORDS)
			break;
		if (!is_poll_under_way((const void *)start + word * 8ULL))
			continue;
		*depth = (start + word * 8ULL - end) % sizeof(search->stack);
		return start + word * 8ULL;
	}
	return 0;
}

struct poll_walk {
	__u64 entry, end, next_page;
	__u64 file;
};

/* Two files that are woken at the same moment leave it open which one's waker this is. */
static long look_at_polled(__u32 index, struct poll_walk *walk)
{
	const struct poll_table_page *page = (const void *)walk->next_page;
	const struct poll_table_entry *entry;
	__u64 file;

	if (walk->entry >= walk->end) {
		if (!page)
			return 1;
		walk->entry = (__u64)page + bpf_core_field_offset(page->entries);
		walk->end = (__u64)BPF_CORE_READ(page, entry);
		walk->next_page = (__u64)BPF_CORE_READ(page, next);
		return 0;
	}
	entry = (const void *)walk->entry;
	walk->entry += bpf_core_type_size(struct poll_table_entry);
	if (!is_being_woken(BPF_CORE_READ(entry, wait_address)))
		return 0;
	file = (__u64)BPF_CORE_READ(entry, filp);
	walk->file = walk->file && walk->file != file ? 0 : file;
	return !walk->file;
}

__noinline __u64 file_that_ends_poll(struct object_search *search)
{
	const struct poll_wqueues *poll = (const void *)find_poll(search);
	struct poll_walk walk = {};

	if (!poll)
		return 0;
	walk.entry = (__u64)poll->inline_entries;
	walk.end = walk.entry + (__u64)BPF_CORE_READ(poll, inline_index) *
					bpf_core_type_size(struct poll_table_entry);
	walk.next_page = (__u64)BPF_CORE_READ(poll, table);
	bpf_loop(MOST_POLLED_QUEUES, look_at_polled, &walk, 0);
	return walk.file;
}

/* A poll for a single descriptor waits on that, however it ends. Returns its file, or 0. */
static __always_inline __u64 only_polled_file(struct object_search *search,
					      struct task_struct *foreign)
{
	__u32 descriptor;

	if ((__u32)search->arguments[1] != 1 ||
	    read_user(&descriptor, sizeof(descriptor), search->arguments[0], foreign))
		return 0;
	return file_at(search, descriptor);
}
