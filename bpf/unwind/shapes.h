/*
 * Threads mostly wait where they have waited before, and then no walk is needed.
 *
 * In one state of an address space, a walk through plain frames depends only on where it starts,
 * and on the words that it finds its way by: the return addresses, and those frame pointers that a
 * rule takes its CFA from. Where those words lie is the stack's shape. So the shape that was last
 * seen at this instruction and depth is tried, and a hash of its words may be known to have an id.
 *
 * All CPUs share both tables without a lock. A shape is only a hint, as the hash covers the places
 * as well as the words, and an answer carries its own check.
 */
#pragma once

#include "unwind/residents.h"
#include "unwind/rules.h"
#include "unwind/space.h"
#include "unwind/window.h"

#define ANSWERS 8192
/*
 * Trying and learning are in vain where mappings keep changing, or several shapes take turns. A
 * miss costs about three times what a hit saves, and runs up a debt; past the most, few walks try.
 */
#define DEBT_FOR_MISS 3
#define MOST_DEBT 48
#define TRY_ONE_IN 32

struct answer {
	__u64 id, check; /* the check is the hash, exclusive-or the id */
};

static struct shape shapes[SHAPES];
static struct answer answers[ANSWERS];

/* Without the kernel's count of changes, no two walks are in the same state. */
static __always_inline bool remembers_walks(const struct walker *walker)
{
	return stacks.unwind_mode == UNWIND_AUTO && kernel_counts_changes() &&
	       !(stacks.runtimes && walker->script.layout.kind);
}

/* Threads of one kind have the same low bits in their stack pointers, and share their shapes. */
static __always_inline __u64 start_of_walk(const struct walker *walker)
{
	const __u64 *registers = walker->memory.cursor.registers;

	return mix(mix(walker->space.id, registers[REGISTER_PC]),
		   registers[REGISTER_SP] % PAGE_SIZE_MIN);
}

/* Unlike read_through_window(), it reads no more than the shape needs, and across pages. */
static __always_inline int fill_window(struct stack_memory *memory, __u64 sp, __u64 at, __u64 end)
{
	__u64 start = at - min(at, WINDOW_LEAD), size = min(end - start, WINDOW_SIZE);

	memory->window_start = start;
	memory->window_size = size;
	return !bpf_probe_read_user(memory->window, bounded(size - 1, WINDOW_SIZE) + 1,
				    (void *)(sp + start));
}

/* Returns 0 if the stack cannot be read. The window is left of no use to a walk. */
__noinline __u64 hash_shape(struct walker *walker, struct shape *shape, __u64 start)
{
	__u64 sp, hash, count;

	if (!walker || !shape)
		return 0;
	sp = walker->memory.cursor.registers[REGISTER_SP];
	count = *(volatile __u8 *)&shape->count;
	hash = mix(mix(start, walker->space.changes), count | (__u64)runtimes.count << 8);
	if (shape->by_frame_pointer)
		hash = mix(hash, sp);
	if (shape->by_first_frame_pointer)
		hash = mix(hash + 1, walker->memory.cursor.registers[REGISTER_FP]);
	walker->memory.window_size = 0;
#pragma nounroll
	for (__u64 i = 0; i < SHAPE_WORDS; i++) {
		__u64 place, at;

		barrier_var(count);
		if (i >= count)
			break;
		place = 8ULL * *(volatile __u16 *)&shape->places[i];
		at = place - walker->memory.window_start;
		if (at >= walker->memory.window_size) {
			if (!fill_window(&walker->memory, sp, place,
					 max(8ULL * shape->end, place + 8)))
				return 0;
			at = place - walker->memory.window_start;
		}
		hash = mix(hash, window_word(&walker->memory, at) + (place << 44));
	}
	return hash;
}

/* The id of the prepared stack, or 0. Then `learns` says whether remember_walk() is to follow. */
static __always_inline __u64 recall_walk(struct walker *walker)
{
	__u64 start = start_of_walk(walker), hash, id;
	struct shape *shape = &shapes[bounded(start, SHAPES)];
	__u8 *debt = &walker->debts[bounded(start, SHAPES)];
	const volatile struct answer *answer;

	if (*debt >= MOST_DEBT && mix(0, ++walker->draws) % TRY_ONE_IN)
		return 0;
	hash = shape->tag == (__u32)(start >> 32) ? hash_shape(walker, shape, start) : 0;
	answer = &answers[bounded(hash, ANSWERS)];
	id = answer->id;
	if (hash && (answer->check ^ id) == hash) {
		*debt -= *debt != 0;
		return id;
	}
	*debt = min(*debt + DEBT_FOR_MISS, MOST_DEBT);
	walker->learns = true;
	return 0;
}

static __always_inline bool add_place(struct walker *walker, __u64 address)
{
	__u64 at = address - walker->memory.cursor.registers[REGISTER_SP];
	struct shape *shape = &walker->shape;

	if (at % 8 || at / 8 >= 0xffff || shape->count >= SHAPE_WORDS)
		return false;
	shape->places[bounded(shape->count++, SHAPE_WORDS)] = at / 8;
	shape->end = max(shape->end, at / 8 + 1);
	return true;
}

/* Steps out of the walk's frame `index` once more. Returns whether that is a plain step. */
__noinline int retrace_frame(struct walker *walker, __u32 index)
{
	const struct unwind_rule *rule;
	struct unwind_cursor *cursor;
	const struct frame *frame;
	__u64 cfa, caller;

	if (!walker)
		return false;
	cursor = &walker->memory.cursor;
	frame = &walker->stack.frames[bounded(index, SHAPE_WORDS)];
	rule = &unwind_rules[bounded(cached_rule(*frame), MAX_RULES)];
	if (index + 1 == walker->stack.depth)
		return rule->kind == RULE_END;
	if (rule->kind != RULE_PLAIN)
		return false;
	cfa = cursor->sp;
	if (rule->cfa_base != BASE_SP) {
		walker->shape.by_frame_pointer = true;
		walker->shape.by_first_frame_pointer |= !walker->fp_saved_at;
		if (walker->fp_saved_at && !add_place(walker, walker->fp_saved_at))
			return false;
		cfa = walker->fp_saved_at ? stack_word(&walker->memory, walker->fp_saved_at) :
					    cursor->fp;
	}
	cursor->sp = cfa += rule->cfa_offset;
	if (rule->fp_base != BASE_SAME)
		walker->fp_saved_at = cfa + rule->fp_offset;
	/* The walk may have put another address in the place of the one on the stack. */
	caller = stack_word(&walker->memory, cfa + rule->ra_offset) - 1;
	return (caller - frame[1].offset) % PAGE_SIZE_MIN == 0 &&
	       add_place(walker, cfa + rule->ra_offset);
}

static long retrace(__u32 index, struct walker **walker)
{
	if (retrace_frame(*walker, index))
		return 0;
	(*walker)->memory.cursor.astray = true;
	return 1;
}

/* For a stack that has just been walked to its root, and that the loader knows. */
__noinline int remember_walk(struct walker *walker)
{
	struct walker *context = walker;
	__u64 start, hash;

	if (!walker || walker->stack.depth > SHAPE_WORDS)
		return 0;
	start = start_of_walk(walker);
	cursor_start(&walker->memory.cursor);
	walker->fp_saved_at = 0;
	walker->shape.tag = start >> 32;
	walker->shape.count = walker->shape.end = 0;
	walker->shape.by_frame_pointer = walker->shape.by_first_frame_pointer = false;
	bpf_loop(walker->stack.depth, retrace, &context, 0);
	if (walker->memory.cursor.astray || walker->memory.cursor.unreadable)
		return 0;
	hash = hash_shape(walker, &walker->shape, start);
	if (!hash)
		return 0;
	shapes[bounded(start, SHAPES)] = walker->shape;
	answers[bounded(hash, ANSWERS)] =
		(struct answer){ walker->stack.id, hash ^ walker->stack.id };
	return 0;
}
