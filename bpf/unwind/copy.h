/*
 * Hands an unfinished walk to the loader: the frames so far, the registers, the code mappings and
 * a bounded part of the stack. The loader finishes it, and publishes the rules that were missing.
 */
#pragma once

#include "thread.h"
#include "unwind/space.h"

/* Near the stack pointer, and near the stack's root: that bridges one frame of any size. */
#define COPY_NEAR (64 * 1024)
#define COPY_FAR (32 * 1024)
#define RED_ZONE 128

/* Each CPU may make 2,000 copies at once, and then 10,000 a second. */
#define COPY_COST_NS 100000ULL
#define COPY_BURST 2000

/* Areas and holes. The hooks, with interrupts off, look at fewer. */
#define MAX_AREAS_IN_HOOK 16384
#define MAX_AREAS_IN_ITERATOR (1 << 20)

static __always_inline void send_part(struct walker *walker, enum record_kind kind,
				      struct record_header *header, __u64 size)
{
	*header = (struct record_header){ kind, walker->source };
	if (!send(header, size, kind == RECORD_COPY_END && walker->source != SOURCE_ITERATOR))
		walker->copy_failed = true;
}

static __always_inline void send_held_mappings(struct walker *walker)
{
	send_part(walker, RECORD_COPY_MAPPINGS, &walker->mappings.header,
		  filled_size(&walker->mappings, mappings, walker->mappings_held));
	walker->mappings_held = 0;
}

/* False if the area at the cursor is no code. */
static __always_inline bool hold_mapping(struct walker *walker)
{
	if (!describe_area(walker))
		return false;
	walker->mappings.mappings[bounded(walker->mappings_held, MAPPINGS_PER_RECORD)] =
		walker->found;
	if (++walker->mappings_held == MAPPINGS_PER_RECORD)
		send_held_mappings(walker);
	return true;
}

static long list_area(__u32 index, struct walker **context)
{
	struct walker *walker = *context;

	/* Where every stack is copied, no walk comes by the areas. */
	if (hold_mapping(walker) && !kernel_counts_changes() && stacks.unwind_mode == UNWIND_COPY)
		remember_area(walker);
	return !maple_next(&walker->areas, walker->mm);
}

static long list_known_area(__u32 index, struct walker **context)
{
	if (recall_area(*context, index))
		hold_mapping(*context);
	return 0;
}

/* Gives the copy its id, in the walker's `copy_id`, and sends all but the stack's memory. */
__noinline int copy_begin(struct walker *walker, __u32 owner, __u32 role, __u64 switches)
{
	const struct task_struct *task;
	struct copy_record *record;
	bool new_mappings;

	if (!walker)
		return 0;
	new_mappings = !same_version(&walker->space_sent, &walker->space);
	record = &walker->copy;
	task = (const void *)walker->task;
	record->id = walker->copy_id = copy_id(bpf_ktime_get_ns(), owner, role);
	record->purpose = (struct copy_purpose){ owner, role };
	record->witness = witness_of(task);
	record->switches = switches;
	record->new_mappings = new_mappings;
	record->space = walker->space.id | IMAGE_ANONYMOUS;
	record->thread = walker->script.thread;
	BPF_CORE_READ_INTO(&record->comm, task, comm);
	bpf_probe_read_kernel(&record->cursor, sizeof(record->cursor), &walker->memory.cursor);
	walker->copy_failed = false;
	send_part(walker, RECORD_COPY_BEGIN, &record->header, sizeof(*record));
	if (walker->copy_failed)
		return 0;
	send_part(walker, RECORD_COPY_FRAMES, &walker->stack.header,
		  filled_size(&walker->stack, frames, walker->stack.depth));
	if (new_mappings) {
		struct walker *context = walker;

		if (maple_seek(&walker->areas, walker->mm, 0))
			bpf_loop(walker->source == SOURCE_ITERATOR ? MAX_AREAS_IN_ITERATOR :
								     MAX_AREAS_IN_HOOK,
				 list_area, &context, 0);
		if (!kernel_counts_changes())
			bpf_loop(KNOWN_AREAS, list_known_area, &context, 0);
		send_held_mappings(walker);
	}
	walker->space_sent = walker->copy_failed ? (struct space_version){} : walker->space;
	return 0;
}

struct page_copy {
	struct walker *walker;
	struct task_struct *task;
};

/* Pages that are not there are left out. */
static __always_inline long copy_page(struct page_copy *copy, bool foreign)
{
	struct walker *walker = copy->walker;
	struct memory_record *record = &walker->page;
	struct copy_range *range = &walker->ranges[0];
	__u64 size;
	void *from;

	if (range->from >= range->to)
		range++;
	if (range->from >= range->to || walker->copy_failed)
		return 1;
	from = (void *)range->from;
	size = PAGE_SIZE_MIN - range->from % PAGE_SIZE_MIN;
	size = bounded(min(size, range->to - range->from) - 1, MEMORY_PER_RECORD) + 1;
	record->address = range->from;
	range->from += size;
	if (!(foreign ? bpf_copy_from_user_task(record->bytes, size, from, copy->task, 0) :
			bpf_probe_read_user(record->bytes, size, from)))
		send_part(walker, RECORD_COPY_MEMORY, &record->header,
			  filled_size(record, bytes, size));
	return 0;
}

#define COPY_PAGES ((RED_ZONE + COPY_NEAR + COPY_FAR) / PAGE_SIZE_MIN + 4)

static long copy_own_page(__u32 index, struct page_copy *copy)
{
	return copy_page(copy, false);
}

static long copy_foreign_page(__u32 index, struct page_copy *copy)
{
	return copy_page(copy, true);
}

/* The kernel would inline the loop in the hook, and take room on its stack for that. */
__noinline int copy_own_pages(struct walker *walker)
{
	struct page_copy copy = { walker, NULL };

	return walker ? (int)bpf_loop(COPY_PAGES, copy_own_page, &copy, 0) : 0;
}

/* C libraries put a thread's control block just above its stack. */
static __always_inline __u64 stack_root(struct walker *walker, __u64 sp, __u64 area_end)
{
	const struct task_struct *task = (const void *)walker->task;
	const struct mm_struct *mm = (const void *)walker->mm;
	__u64 block = arch_thread_pointer(task);

	if (BPF_CORE_READ(task, group_leader) != task || (block > sp && block < area_end))
		return block & ~7ULL;
	return BPF_CORE_READ(mm, start_stack) & ~7ULL;
}

__noinline int choose_ranges(struct walker *walker)
{
	__u64 sp, end, root;

	if (!walker)
		return 0;
	sp = walker->memory.cursor.sp & ~7ULL;
	end = maple_seek(&walker->areas, walker->mm, sp) ? walker->areas.last + 1 : sp + COPY_NEAR;
	root = stack_root(walker, sp, end);
	if (root >= sp && root < end)
		end = root;
	walker->ranges[0] = (struct copy_range){ sp - RED_ZONE, min(end, sp + COPY_NEAR) };
	walker->ranges[1] = (struct copy_range){ root - COPY_FAR, root };
	if (root == end)
		walker->ranges[1].from = max(root - COPY_FAR, walker->ranges[0].to);
	return 0;
}

/* A `foreign` task, one that is not current, needs a sleepable program. False if it failed. */
static __always_inline bool copy_stack(struct walker *walker, struct task_struct *task,
				       struct copy_purpose purpose, __u64 switches, bool foreign)
{
	struct page_copy copy = { walker, task };

	copy_begin(walker, purpose.owner, purpose.role, switches);
	choose_ranges(walker);
	if (foreign)
		bpf_loop(COPY_PAGES, copy_foreign_page, &copy, 0);
	else
		copy_own_pages(walker);
	if (!walker->copy_failed)
		send_part(walker, RECORD_COPY_END, &walker->page.header,
			  sizeof(struct record_header));
	return !walker->copy_failed;
}

/* Copies leave room in the ring buffer for the records that cannot be done without. */
static __always_inline bool may_copy(struct walker *walker)
{
	__u64 now = bpf_ktime_get_ns(), debt = max(walker->copy_debt_ns, now);

	if (ring_above(6) ||
	    (stacks.unwind_mode != UNWIND_COPY && debt - now > COPY_BURST * COPY_COST_NS))
		return false;
	walker->copy_debt_ns = debt + COPY_COST_NS;
	return true;
}
