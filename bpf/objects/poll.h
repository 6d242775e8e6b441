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

/*
 * Where a read takes a call, one long read costs no more than each short one. So a structure of
 * which several members are needed is copied first, unless it can be read in place.
 */
#define copy_unless_in_place(to, size, from) \
	(!reads_in_place && bpf_probe_read_kernel(to, size, from))
#define MEMBER_OF_EITHER(original, copy, member) \
	(reads_in_place ? READ_MEMBER(original, member) : (copy)->member)

static __always_inline bool is_being_woken(const struct wait_queue_head *queue)
{
	return bpf_core_field_exists(queue->lock.rlock.raw_lock.locked) &&
	       READ_MEMBER(queue, lock.rlock.raw_lock.locked);
}

/* The newest event is the last on the list, or the first of those that had to wait beside it. */
static __always_inline __u64 file_that_ends_epoll(struct object_search *search)
{
	const struct file *file = (const void *)file_at(search, search->arguments[0]);
	const struct eventpoll *epoll = READ_MEMBER(file, private_data);
	const struct eventpoll *copy = (const void *)search->stack;
	const struct list_head *last;
	const struct epitem *item;

	if (!file || !bpf_core_field_exists(copy->wq.lock.rlock.raw_lock.locked) ||
	    copy_unless_in_place(search->stack, bpf_core_type_size(struct eventpoll), epoll) ||
	    MEMBER_OF_EITHER(epoll, copy, file) != file ||
	    !MEMBER_OF_EITHER(epoll, copy, wq.lock.rlock.raw_lock.locked))
		return 0;
	item = MEMBER_OF_EITHER(epoll, copy, ovflist);
	if ((__u64)item == EP_UNACTIVE_PTR) {
		last = MEMBER_OF_EITHER(epoll, copy, rdllist.prev);
		if (last == &epoll->rdllist)
			return 0;
		item = container_by_core(last, struct epitem, rdllink);
	}
	return (__u64)READ_MEMBER(item, ffd.file);
}

/*
 * An earlier call may have left its like on the stack, but that is on no queue any more. A copy of
 * its start is left in the search's `poll`.
 */
static __always_inline bool is_poll_under_way(struct object_search *search,
					      const struct poll_wqueues *poll)
{
	const struct poll_wqueues *copy = (const void *)search->poll;
	const struct list_head *next;

	if (copy_unless_in_place(search->poll, sizeof(search->poll), poll) ||
	    MEMBER_OF_EITHER(poll, copy, inline_entries[0].wait.private) != poll)
		return false;
	next = MEMBER_OF_EITHER(poll, copy, inline_entries[0].wait.entry.next);
	return (__s64)next < 0 && READ_MEMBER(next, prev) == &poll->inline_entries[0].wait.entry;
}

static __always_inline __u64 *poll_depth(struct object_search *search)
{
	return search->call == CALL_POLL ? &search->poll_depths[0] : &search->poll_depths[1];
}

/* As find_poll(), by going through the stack, which has its `end` there. */
__noinline __u64 search_for_poll(struct object_search *search, __u64 end)
{
	__u64 start;

	if (!search)
		return 0;
	start = read_outer_stack(search) - bpf_core_field_offset(struct poll_wqueues, polling_task);
	for (int tries = 0; tries < MOST_LOOKALIKES; tries++) {
		__u32 word = find_on_stack(search, search->task);

		if (word == SEARCHED_STACK_WORDS)
			break;
		if (!is_poll_under_way(search, (const void *)start + word * 8ULL))
			continue;
		*poll_depth(search) = (start + word * 8ULL - end) % sizeof(search->stack);
		return start + word * 8ULL;
	}
	return 0;
}

/*
 * The struct poll_wqueues on the sleeper's stack, or 0. The kernel starts each call at a random
 * depth, but it mostly lies as far from the stack's end as the last one did.
 */
static __always_inline __u64 find_poll(struct object_search *search)
{
	__u64 end = arch_kernel_stack_pointer(searched_task(search));
	__u64 likely = end + *poll_depth(search);

	if (likely < search->regs && is_poll_under_way(search, (const void *)likely))
		return likely;
	return search_for_poll(search, end);
}

struct poll_walk {
	__u64 entry, end, next_page;
	__u64 file;
};

/* Returns true to stop: two files woken at one moment leave it open which one's waker this is. */
static __always_inline bool note_woken(struct poll_walk *walk, __u64 file)
{
	walk->file = walk->file && walk->file != file ? 0 : file;
	return !walk->file;
}

static long look_at_polled(__u32 index, struct poll_walk *walk)
{
	const struct poll_table_page *page = (const void *)walk->next_page;
	const struct poll_table_entry *entry;

	if (walk->entry >= walk->end) {
		if (!page)
			return 1;
		walk->entry = (__u64)page + bpf_core_field_offset(page->entries);
		walk->end = (__u64)READ_MEMBER(page, entry);
		walk->next_page = (__u64)READ_MEMBER(page, next);
		return 0;
	}
	entry = (const void *)walk->entry;
	walk->entry += bpf_core_type_size(struct poll_table_entry);
	return is_being_woken(READ_MEMBER(entry, wait_address)) &&
	       note_woken(walk, (__u64)READ_MEMBER(entry, filp));
}

__noinline __u64 file_that_ends_poll(struct object_search *search)
{
	const struct poll_wqueues *poll = search ? (const void *)find_poll(search) : NULL;
	__u64 size = bpf_core_type_size(struct poll_table_entry);
	__u64 at = bpf_core_field_offset(poll->inline_entries), end;
	const struct poll_wqueues *copy;
	struct poll_walk walk = {};

	if (!search || !poll)
		return 0;
	copy = (const void *)search->poll;
	end = at + MEMBER_OF_EITHER(poll, copy, inline_index) * size;
	for (int i = 0; i < COPIED_POLL_ENTRIES && at < end && at + size <= sizeof(search->poll);
	     i++, at += size) {
		const struct poll_table_entry *entry = (const void *)poll + at;
		const struct poll_table_entry *copied = (const void *)copy + at;

		if (is_being_woken(MEMBER_OF_EITHER(entry, copied, wait_address)) &&
		    note_woken(&walk, (__u64)MEMBER_OF_EITHER(entry, copied, filp)))
			return 0;
	}
	walk.entry = (__u64)poll + at;
	walk.end = (__u64)poll + end;
	walk.next_page = (__u64)MEMBER_OF_EITHER(poll, copy, table);
	if (at < end || walk.next_page)
		bpf_loop(MOST_POLLED_QUEUES, look_at_polled, &walk, 0);
	return walk.file;
}

/* A poll for a single descriptor waits on that, however it ends. Returns its file, or 0. */
static __always_inline __u64 only_polled_file(struct object_search *search,
					      struct task_struct *foreign)
{
	__u32 descriptor;

	if (read_user(&descriptor, sizeof(descriptor), search->arguments[0], foreign))
		return 0;
	return file_at(search, descriptor);
}
