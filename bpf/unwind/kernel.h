/*
 * Kernel stacks. The kernel's unwinder costs more than all else together, so its answers are
 * remembered, each with the stack slots that held its return addresses.
 *
 * A return address fixes the size of its frame, and so the slot of the next. While all those slots
 * hold the same addresses, the unwinder would therefore answer the same. Two things blur this.
 * Stale words may equal a return address, and a system call's random stack offset lies somewhere
 * in the middle. So at first every matching word is noted, both by its distance from the bottom
 * and from the top. When the unwinder gives the same answer again, what no longer matches is
 * struck out. The true slots always survive.
 */
#pragma once

#include "sched.h"
#include "thread.h"
#include "unwind/announce.h"

#define STACK_WORDS 512
#define MEMO_SETS 32
#define MEMO_WAYS 4
#define MEMO_SLOTS 64
#define MEMO_FRAMES 63
/* The innermost frames are always ours, and vary with the call that the compiler chose. */
#define SKIPPED_FRAMES 2
/* At most so many more, also ours, lie below the words that are read. */
#define OWN_FRAMES 2

enum {
	FROM_BOTTOM = 1,
	FROM_TOP = 2
};

/* Half an address tells kernel code apart, and leaves out any authentication code. */
struct memo_slot {
	__u32 value;
	__u16 word; /* from the bottom */
	__u8 frame;
	__u8 anchors;
};

struct memo {
	__u64 id; /* 0: unused */
	__u32 words; /* how deep the stack was */
	__u32 used;
	struct memo_slot slots[MEMO_SLOTS];
};

struct memo_set {
	struct memo ways[MEMO_WAYS];
	__u64 replaced;
};

struct kernel_scratch {
	__u64 bottom, top, task_stack;
	bool on_task_stack;
	__u32 word_count; /* 0: too deep to remember */
	__u32 depth, way;
	__u32 lowest, highest; /* of the frames' low halves */
	__u64 covered; /* a bit for each frame that has a slot */
	__u64 words[STACK_WORDS];
	struct kernel_stack_record stack;
};

DEFINE_MAP(kernel_scratches, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, struct kernel_scratch);
DEFINE_MAP(memos, BPF_MAP_TYPE_PERCPU_ARRAY, MEMO_SETS, __u32, struct memo_set);

/* Return addresses inside interrupt entry code, as the loader comes to know them by name. */
__u64 boundaries[BOUNDARY_SLOTS];

static __always_inline bool word_is(const struct kernel_scratch *scratch, __u32 word, __u32 value)
{
	return word < scratch->word_count &&
	       (__u32)scratch->words[bounded(word, STACK_WORDS)] == value;
}

static __always_inline __u32 word_from_top(const struct kernel_scratch *scratch,
					   const struct memo *memo, const struct memo_slot *slot)
{
	return slot->word + scratch->word_count - memo->words;
}

struct memo_work {
	struct kernel_scratch *scratch;
	struct memo *memo;
};

/* A slot that still has both anchors has yet to show which is true, so both must match. */
static long check_slot(__u32 index, struct memo_work *work)
{
	const struct memo_slot *slot = &work->memo->slots[bounded(index, MEMO_SLOTS)];
	const struct kernel_scratch *scratch = work->scratch;

	if ((slot->anchors & FROM_BOTTOM) && !word_is(scratch, slot->word, slot->value))
		return 1;
	return (slot->anchors & FROM_TOP) &&
	       !word_is(scratch, word_from_top(scratch, work->memo, slot), slot->value);
}

__noinline int memo_holds(struct kernel_scratch *scratch, struct memo *memo)
{
	struct memo_work work = { scratch, memo };

	if (!scratch || !memo || !memo->id)
		return false;
	/* One round more than there are slots, which is reached only if they all match. */
	return bpf_loop(memo->used + 1, check_slot, &work, 0) == memo->used + 1;
}

static long strike_slot(__u32 index, struct memo_work *work)
{
	struct memo_slot *slot = &work->memo->slots[bounded(index, MEMO_SLOTS)];
	struct kernel_scratch *scratch = work->scratch;

	if (!word_is(scratch, slot->word, slot->value))
		slot->anchors &= ~FROM_BOTTOM;
	if (!word_is(scratch, word_from_top(scratch, work->memo, slot), slot->value))
		slot->anchors &= ~FROM_TOP;
	if (slot->anchors)
		scratch->covered |= 1ULL << slot->frame % 64;
	return 0;
}

struct word_search {
	struct kernel_scratch *scratch;
	struct memo *memo;
	__u32 word;
};

static long note_if_frame(__u32 frame, struct word_search *search)
{
	struct kernel_scratch *scratch = search->scratch;
	__u32 value = scratch->stack.frames[bounded(frame, MAX_KERNEL_FRAMES)];
	struct memo *memo = search->memo;

	if (word_is(scratch, search->word, value)) {
		memo->slots[bounded(memo->used++, MEMO_SLOTS)] =
			(struct memo_slot){ value, search->word, frame, FROM_BOTTOM | FROM_TOP };
		scratch->covered |= 1ULL << frame % 64;
	}
	return 0;
}

static long note_word(__u32 word, struct memo_work *work)
{
	struct word_search search = { work->scratch, work->memo, word };
	struct kernel_scratch *scratch = work->scratch;
	__u32 value = scratch->words[bounded(word, STACK_WORDS)];

	if (value >= scratch->lowest && value <= scratch->highest)
		bpf_loop(scratch->depth, note_if_frame, &search, 0);
	return 0;
}

static __always_inline bool covers_all(const struct kernel_scratch *scratch)
{
	return (scratch->covered | ((1ULL << OWN_FRAMES) - 1)) == (1ULL << scratch->depth % 64) - 1;
}

/* `memo` is either of this same stack, or the one to be replaced. */
__noinline int memo_learn(struct kernel_scratch *scratch, struct memo *memo)
{
	struct memo_work work = { scratch, memo };

	if (!scratch || !memo)
		return 0;
	scratch->covered = 0;
	if (memo->id == scratch->stack.id) {
		bpf_loop(memo->used, strike_slot, &work, 0);
		if (covers_all(scratch))
			return 0;
	}
	scratch->covered = memo->used = 0;
	memo->words = scratch->word_count;
	bpf_loop(scratch->word_count, note_word, &work, 0);
	memo->id = memo->used < MEMO_SLOTS && covers_all(scratch) ? scratch->stack.id : 0;
	return 0;
}

struct frame_hashing {
	struct kernel_scratch *scratch;
	bool cut;
};

static long hash_kernel_frame(__u32 index, struct frame_hashing *hashing)
{
	struct kernel_scratch *scratch = hashing->scratch;
	__u64 address = scratch->stack.frames[bounded(index, MAX_KERNEL_FRAMES)];

	scratch->stack.id = mix(scratch->stack.id, address);
	scratch->lowest = min(scratch->lowest, (__u32)address);
	scratch->highest = max(scratch->highest, (__u32)address);
	return hashing->cut &&
	       boundaries[bounded(boundary_slot(address), BOUNDARY_SLOTS)] == address;
}

/* Gives the `size` bytes of frames an id. With `cut`, what an interrupt interrupted is dropped. */
__noinline int identify_kernel_stack(struct kernel_scratch *scratch, long size, bool cut)
{
	struct frame_hashing hashing = { scratch, cut };

	if (!scratch)
		return 0;
	scratch->stack.id = scratch->highest = 0;
	scratch->lowest = ~0U;
	scratch->depth = bpf_loop(size > 0 ? (__u64)size / 8 : 0, hash_kernel_frame, &hashing, 0);
	scratch->stack.id = stack_id(scratch->stack.id, WALK_ON);
	return 0;
}

__noinline __u64 announce_kernel_stack(struct kernel_scratch *scratch)
{
	if (!scratch)
		return STACK_LOST;
	scratch->stack.header.kind = RECORD_KERNEL_STACK;
	return announce_stack(scratch->stack.id, &scratch->stack,
			      filled_size(&scratch->stack, frames, scratch->depth), false);
}

static __always_inline void remember(struct kernel_scratch *scratch, struct memo_set *set)
{
	if (!scratch->word_count || scratch->depth > MEMO_FRAMES)
		return;
	scratch->way = set->replaced;
	for (__u32 way = 0; way < MEMO_WAYS; way++)
		if (set->ways[way].id == scratch->stack.id)
			scratch->way = way;
	barrier();
	set->replaced += scratch->way == (__u32)set->replaced;
	memo_learn(scratch, &set->ways[bounded(scratch->way, MEMO_WAYS)]);
}

/* Finds the stack that a tracepoint fired on by its arguments, which lie there. */
static __always_inline struct kernel_scratch *locate_stack(void *ctx, struct task_struct *task)
{
	struct kernel_scratch *scratch = array_at(&kernel_scratches, 0);

	if (!scratch)
		return NULL;
	scratch->bottom = (__u64)ctx;
	scratch->top = bpf_task_pt_regs(task);
	scratch->task_stack = (__u64)task->stack;
	barrier(); /* read back from memory, the pointers are numbers to the verifier */
	scratch->on_task_stack =
		scratch->top - scratch->bottom < scratch->top - scratch->task_stack;
	/* An interrupt stack ends at a page's end, and is seldom a page deep. */
	if (!scratch->on_task_stack)
		scratch->top = (scratch->bottom | (PAGE_SIZE_MIN - 1)) + 1;
	return scratch;
}

/* Reads the stack above the tracepoint, and returns the set of memos that may know it. */
static __always_inline struct memo_set *read_stack(struct kernel_scratch *scratch,
						   struct task_struct *task, __u32 site)
{
	__u64 size = scratch->top - scratch->bottom, kind = ~0U;

	scratch->word_count = size <= sizeof(scratch->words) ? size / 8 : 0;
	if (scratch->word_count)
		bpf_probe_read_kernel(scratch->words, bounded(size - 1, sizeof(scratch->words)) + 1,
				      (void *)scratch->bottom);
	/* Only a system call has the random offset; elsewhere the depth tells stacks apart. */
	if (scratch->on_task_stack && task->mm)
		kind = arch_syscall_number((void *)bpf_task_pt_regs(task));
	return array_at(&memos, mix(mix(0, site), kind == ~0U ? size << 16 : kind) % MEMO_SETS);
}

/*
 * The id of the stack that locate_stack() found. `site` is a small number for the place of the
 * call, and for whatever else is known to change the stack.
 */
static __always_inline __u64 kernel_stack(void *ctx, struct task_struct *task,
					  struct kernel_scratch *scratch, __u32 site, bool cut)
{
	struct memo_set *set = scratch ? read_stack(scratch, task, site) : NULL;
	__u64 remembered = 0, id;
	long size;

	if (!set)
		return STACK_LOST;
	for (__u32 way = 0; way < MEMO_WAYS && !remembered; way++)
		if (memo_holds(scratch, &set->ways[way]))
			remembered = set->ways[way].id;
	if (remembered && !stacks.self_check)
		return remembered;
	size = bpf_get_stack(ctx, scratch->stack.frames, sizeof(scratch->stack.frames), SKIPPED_FRAMES);
	if (remembered) {
		/* A memo made before the loader knew the boundary is of the whole stack. */
		identify_kernel_stack(scratch, size, false);
		if (scratch->stack.id != remembered)
			identify_kernel_stack(scratch, size, true);
		self_check(remembered, scratch->stack.id);
		return remembered;
	}
	identify_kernel_stack(scratch, size, cut);
	id = announce_kernel_stack(scratch);
	if (id != STACK_LOST)
		remember(scratch, set);
	return id;
}

/* For an iterator: the stack of a task that is off the CPU. */
static __always_inline __u64 resting_kernel_stack(struct task_struct *task)
{
	static struct kernel_scratch scratch;
	long size = bpf_get_task_stack(task, scratch.stack.frames, sizeof(scratch.stack.frames), 0);

	identify_kernel_stack(&scratch, size, false);
	return announce_kernel_stack(&scratch);
}
