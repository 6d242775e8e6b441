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
 *
 * An interrupt or a fault is the exception: its entry frame is the last if it came from user mode,
 * and else is followed by more. So a memo also holds only for the same system call, or outside one
 * for the same depth on the same kind of stack.
 */
#pragma once

#include "lib/announce.h"
#include "lib/in_place.h"
#include "thread.h"

#define STACK_WORDS 512
#define MEMO_SETS 32
#define MEMO_WAYS 4
#define MEMO_SLOTS 128
/* A memo is used once it has been struck down to so few. The verifier goes through each. */
#define CHECKED_SLOTS 64
#define MEMO_FRAMES 63
#define NO_SYSCALL 0xffffffffU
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
	__s8 from_top; /* all ones if it keeps its distance from the top instead */
};

struct memo {
	__u64 id; /* 0: unused */
	__u64 setting;
	__u32 words; /* how deep the stack was */
	__u32 used;
	struct memo_slot slots[MEMO_SLOTS];
};

struct memo_set {
	struct memo ways[MEMO_WAYS];
	__u32 recent; /* the way to try first */
	__u32 replaced;
	__u32 generation;
};

struct kernel_scratch {
	__u64 bottom, top, task_stack;
	__u64 setting; /* a hash of the site, and of how the kernel was entered */
	bool on_task_stack;
	__u32 syscall;
	__u32 word_count; /* 0: too deep to remember */
	__u32 depth, kept;
	__u32 lowest, highest; /* of the frames' low halves */
	__u64 covered; /* a bit for each frame that has a slot */
	__u64 words[STACK_WORDS]; /* a copy, unless they are read in place */
	struct kernel_stack_record stack;
};

DEFINE_MAP(kernel_scratches, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, struct kernel_scratch);
DEFINE_MAP(memos, BPF_MAP_TYPE_PERCPU_ARRAY, MEMO_SETS, __u32, struct memo_set);

/* Return addresses inside interrupt entry code, as the loader comes to know them by name. */
__u64 boundaries[BOUNDARY_SLOTS];

static __always_inline __u32 low_half(const struct kernel_scratch *scratch, __u32 word)
{
	if (reads_in_place)
		return READ_AT(__u32, (const __u64 *)scratch->bottom + word);
	return scratch->words[bounded(word, STACK_WORDS)];
}

static __always_inline bool word_is(const struct kernel_scratch *scratch, __u32 word, __u32 value)
{
	return word < scratch->word_count && low_half(scratch, word) == value;
}

static __always_inline bool slot_holds(const struct kernel_scratch *scratch,
				       const struct memo *memo, const struct memo_slot *slot)
{
	__u32 deeper = scratch->word_count - memo->words;

	return word_is(scratch, slot->word + (deeper & slot->from_top), slot->value);
}

/* A plain loop, as this is on the path of every wait. */
__noinline int memo_holds(struct kernel_scratch *scratch, struct memo *memo)
{
	if (!scratch || !memo)
		return false;
#pragma nounroll
	for (__u32 i = 0; i < CHECKED_SLOTS; i++) {
		if (i >= *(volatile __u32 *)&memo->used)
			return true;
		if (!slot_holds(scratch, memo, &memo->slots[i]))
			break;
	}
	return false;
}

struct memo_work {
	struct kernel_scratch *scratch;
	struct memo *memo;
};

static long keep_if_it_holds(__u32 index, struct memo_work *work)
{
	struct memo_slot *slots = work->memo->slots, slot = slots[bounded(index, MEMO_SLOTS)];
	struct kernel_scratch *scratch = work->scratch;

	if (slot_holds(scratch, work->memo, &slot)) {
		slots[bounded(scratch->kept++, MEMO_SLOTS)] = slot;
		scratch->covered |= 1ULL << slot.frame % 64;
	}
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
		struct memo_slot slot = { value, search->word, frame, 0 };

		memo->slots[bounded(memo->used++, MEMO_SLOTS)] = slot;
		slot.from_top = -1;
		if (scratch->syscall != NO_SYSCALL)
			memo->slots[bounded(memo->used++, MEMO_SLOTS)] = slot;
		scratch->covered |= 1ULL << frame % 64;
	}
	return 0;
}

static long note_word(__u32 word, struct memo_work *work)
{
	struct word_search search = { work->scratch, work->memo, word };
	struct kernel_scratch *scratch = work->scratch;
	__u32 value = low_half(scratch, word);

	if (value >= scratch->lowest && value <= scratch->highest)
		bpf_loop(scratch->depth, note_if_frame, &search, 0);
	return 0;
}

static __always_inline bool covers_all(const struct kernel_scratch *scratch)
{
	return (scratch->covered | ((1ULL << OWN_FRAMES) - 1)) == (1ULL << scratch->depth % 64) - 1;
}

static __always_inline bool is_memo_of(const struct kernel_scratch *scratch,
				       const struct memo *memo)
{
	return memo->id == scratch->stack.id && memo->setting == scratch->setting;
}

/* `memo` is either of this same stack, or the one to be replaced. */
__noinline int memo_learn(struct kernel_scratch *scratch, struct memo *memo)
{
	struct memo_work work = { scratch, memo };

	if (!scratch || !memo)
		return 0;
	scratch->covered = scratch->kept = 0;
	if (is_memo_of(scratch, memo)) {
		bpf_loop(memo->used, keep_if_it_holds, &work, 0);
		memo->used = scratch->kept;
		if (covers_all(scratch))
			return 0;
	}
	scratch->covered = memo->used = 0;
	memo->words = scratch->word_count;
	memo->setting = scratch->setting;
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
	scratch->depth = bpf_loop((__u64)size / 8, hash_kernel_frame, &hashing, 0);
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

/* Gives the unwinder's answer an id, announces it, and makes or improves its memo. */
__noinline __u64 learn_kernel_stack(struct kernel_scratch *scratch, struct memo_set *set, long size,
				    bool cut)
{
	if (!scratch || !set)
		return STACK_LOST;
	identify_kernel_stack(scratch, size, cut);
	if (announce_kernel_stack(scratch) == STACK_LOST)
		return STACK_LOST;
	if (!scratch->word_count || scratch->depth > MEMO_FRAMES)
		return scratch->stack.id;
	set->recent = set->replaced;
	for (__u32 way = 0; way < MEMO_WAYS; way++)
		if (is_memo_of(scratch, &set->ways[way]))
			set->recent = way;
	barrier();
	set->replaced += set->recent == set->replaced;
	memo_learn(scratch, &set->ways[bounded(set->recent, MEMO_WAYS)]);
	return scratch->stack.id;
}

/* Finds the stack that a tracepoint fired on by its arguments, which lie there. */
static __always_inline struct kernel_scratch *locate_stack(void *ctx, struct task_struct *task,
							   const struct pt_regs *regs)
{
	struct kernel_scratch *scratch = array_at(&kernel_scratches, 0);

	if (!scratch)
		return NULL;
	scratch->bottom = (__u64)ctx;
	scratch->top = (__u64)regs;
	scratch->task_stack = (__u64)task->stack;
	barrier(); /* read back from memory, the pointers are numbers to the verifier */
	scratch->on_task_stack =
		scratch->top - scratch->bottom < scratch->top - scratch->task_stack;
	scratch->syscall =
		scratch->on_task_stack && task->mm ? arch_syscall_number(regs) : NO_SYSCALL;
	/* An interrupt stack ends at a page's end, and is seldom a page deep. */
	if (!scratch->on_task_stack)
		scratch->top = (scratch->bottom | (PAGE_SIZE_MIN - 1)) + 1;
	return scratch;
}

/* Makes the stack above the tracepoint ready for reading, and returns the set of memos that may
 * know it. */
static __always_inline struct memo_set *read_stack(struct kernel_scratch *scratch, __u32 site)
{
	__u64 size = scratch->top - scratch->bottom;
	/* Only a system call has the random offset; elsewhere the depth tells stacks apart. */
	__u64 kind = scratch->syscall == NO_SYSCALL ? size << 16 : scratch->syscall;

	scratch->word_count = size <= sizeof(scratch->words) ? size / 8 : 0;
	if (!reads_in_place)
		bpf_probe_read_kernel(scratch->words, bounded(size - 1, sizeof(scratch->words)) + 1,
				      (void *)scratch->bottom);
	scratch->setting = mix(mix(scratch->on_task_stack, site << 1), kind);
	return array_at(&memos, scratch->setting % MEMO_SETS);
}

static __always_inline __u64 recall(struct kernel_scratch *scratch, struct memo_set *set)
{
	if (set->generation != generation) {
		set->generation = generation;
		for (__u32 way = 0; way < MEMO_WAYS; way++)
			set->ways[way].id = 0;
	}
#pragma nounroll
	for (__u32 tried = 0; tried < MEMO_WAYS; tried++, set->recent++) {
		struct memo *memo = &set->ways[bounded(set->recent, MEMO_WAYS)];

		if (memo->setting == scratch->setting && memo->id && memo_holds(scratch, memo))
			return memo->id;
	}
	return 0;
}

static __always_inline __u64 unwinder_failed(void)
{
	count_loss(LOSS_KERNEL_UNWINDER);
	return STACK_LOST;
}

struct memo_check {
	struct kernel_scratch *scratch;
	__u64 remembered, hash;
};

static long match_up_to_boundary(__u32 index, struct memo_check *check)
{
	__u64 address = check->scratch->stack.frames[bounded(index, MAX_KERNEL_FRAMES)];

	check->hash = mix(check->hash, address);
	if (stack_id(check->hash, WALK_ON) != check->remembered ||
	    boundaries[bounded(boundary_slot(address), BOUNDARY_SLOTS)] != address)
		return 0;
	check->scratch->stack.id = check->remembered;
	return 1;
}

/* A memo ends at whichever boundary the loader knew when it was made, or at none. */
__noinline int check_memo(struct kernel_scratch *scratch, __u64 remembered, long size)
{
	struct memo_check check = { scratch, remembered, 0 };

	if (!stacks.self_check || !scratch)
		return 0;
	identify_kernel_stack(scratch, size, false);
	if (scratch->stack.id != remembered)
		bpf_loop(scratch->depth, match_up_to_boundary, &check, 0);
	if (scratch->stack.id != remembered)
		announce_kernel_stack(scratch);
	self_check(remembered, scratch->stack.id);
	return 0;
}

/*
 * The id of the stack that locate_stack() found. `site` is a small number for the place of the
 * call, and for whatever else is known to change the stack.
 */
static __always_inline __u64 kernel_stack(void *ctx, struct kernel_scratch *scratch, __u32 site,
					  bool cut)
{
	struct memo_set *set = scratch ? read_stack(scratch, site) : NULL;
	__u64 remembered;
	long size;

	if (!set)
		return STACK_LOST;
	remembered = recall(scratch, set);
	if (remembered && !stacks.self_check)
		return remembered;
	size = bpf_get_stack(ctx, scratch->stack.frames, sizeof(scratch->stack.frames),
			     SKIPPED_FRAMES);
	if (size < 0)
		return remembered ?: unwinder_failed();
	if (!remembered)
		return learn_kernel_stack(scratch, set, size, cut);
	check_memo(scratch, remembered, size);
	return remembered;
}

/* For an iterator: the stack of a task that is off the CPU. */
static __always_inline __u64 resting_kernel_stack(struct task_struct *task)
{
	static struct kernel_scratch scratch;
	long size = bpf_get_task_stack(task, scratch.stack.frames, sizeof(scratch.stack.frames), 0);

	if (size < 0)
		return unwinder_failed();
	identify_kernel_stack(&scratch, size, false);
	return announce_kernel_stack(&scratch);
}

/* For a perf event: the stack that it interrupted, which is empty in user mode. */
static __always_inline __u64 sampled_kernel_stack(void *ctx)
{
	struct kernel_scratch *scratch = array_at(&kernel_scratches, 0);
	long size;

	if (!scratch)
		return STACK_LOST;
	size = bpf_get_stack(ctx, scratch->stack.frames, sizeof(scratch->stack.frames), 0);
	if (size <= 0)
		return size ? unwinder_failed() : STACK_NONE;
	/* The loader takes every frame for a return address, and names the byte before it. */
	scratch->stack.frames[0]++;
	identify_kernel_stack(scratch, size, false);
	return announce_kernel_stack(scratch);
}
