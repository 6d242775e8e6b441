/*
 * What the walks of all runtimes build on. They are one source for BPF and for the loader, and the
 * includer of runtimes/walk.h supplies what differs:
 *
 *	struct walker, with the members `script`, `code`, `frame` and `rule`
 *	SCRIPT_STEP           before a function that the verifier is to check on its own
 *	script_cursor()       the registers at the present frame
 *	script_stack_word()   as stack_word() in abi/step.h
 *	script_read()         any other memory of the process; false if it is not there
 *	script_loop()         as bpf_loop()
 *	script_push()         adds a frame; false if the stack is full
 *	script_recall()       the id that script_remember() gave a key, or 0; sets `script.shape`
 *	script_is_new()       whether the loader has yet to hear of an id
 *	script_announce()     sends so many bytes of the facts in `code`
 *	script_is_stale()     whether the thread has run since its stack was copied
 *	script_wants_lines()
 *	script_in_runtime()   whether the native frames may pass through the runtime's file
 *
 * All of the process's memory is untrusted: each loop has a bound, and each index a mask.
 */
#pragma once

#include "abi/stacks.h"

#define SCRIPT_INLINE static inline __attribute__((always_inline))

/* What a runtime says of a frame on the native stack. */
enum script_verdict {
	SCRIPT_NOT_OURS,
	SCRIPT_OURS, /* the walker's `rule` is set, and its `frame`, perhaps to IMAGE_HIDDEN */
};

/* How to step out of such a frame, in a form that a cache can hold. The low bits are a size. */
enum script_shape {
	SHAPE_SIZED = 0, /* it ends so many bytes above the stack pointer, in a frame record */
	SHAPE_RECORD = 1 << 24, /* by the frame pointer */
	SHAPE_STRETCHED = 2 << 24, /* the same, but the caller's stack pointer is saved below it */
	SHAPE_BY_SLOT = 4 << 24, /* its code also depends on the first of the layout's slots */
	SHAPE_BY_SLOTS = 8 << 24, /* or on all of them */
	SHAPE_SIZE = (1 << 24) - 1,
};

/* In a cache, for a frame that is left out. */
#define SCRIPT_HIDDEN 1
/* An id that is never announced, and so shows as a gap. */
#define SCRIPT_UNKNOWN 2

SCRIPT_INLINE __u64 script_word(struct walker *walker, __u64 address)
{
	__u64 word = 0;

	script_read(walker, &word, sizeof(word), address);
	return word;
}

SCRIPT_INLINE __u32 script_number(struct walker *walker, __u64 address)
{
	__u32 number = 0;

	script_read(walker, &number, sizeof(number), address);
	return number;
}

/* Reads the start of a structure, whose members script_member() then gives. */
SCRIPT_INLINE bool script_load(struct walker *walker, __u64 address, __u32 size)
{
	walker->script.buffer_size = 0;
	return script_read(walker, walker->script.buffer, size, address);
}

/* The member is aligned to its size. It is in the low bits, and may have neighbours above it. */
SCRIPT_INLINE __u64 script_member(const struct walker *walker, __u64 offset)
{
	__u64 index = offset / 8;

	__asm__ volatile("" : "+r"(index)); /* so that the verifier sees the mask */
	return walker->script.buffer[index % (SCRIPT_BUFFER_BYTES / 8)] >> offset % 8 * 8;
}

SCRIPT_INLINE __u64 script_key(const struct walker *walker, __u64 address)
{
	return mix(walker->script.space, address);
}

SCRIPT_INLINE __u64 script_slot(struct walker *walker, int offset)
{
	return script_stack_word(walker, script_cursor(walker)->fp + offset);
}

/* The key of the present frame, from that of its pc. */
SCRIPT_INLINE __u64 script_key_by_slots(struct walker *walker, __u64 key, __u32 shape)
{
	const __s8 *slots = walker->script.layout.slots;

	key = mix(key, script_slot(walker, slots[0]));
	if (shape & SHAPE_BY_SLOTS)
		key = mix(mix(key, script_slot(walker, slots[1])), script_slot(walker, slots[2]));
	return key;
}

SCRIPT_INLINE void script_set_rule(struct walker *walker, __u32 shape)
{
	struct unwind_cursor *cursor = script_cursor(walker);
	struct unwind_rule *rule = &walker->rule;

	*rule = (struct unwind_rule){ .kind = RULE_CFI };
	cursor->by_frame_pointer = cursor->interrupted = false;
	if (shape & SHAPE_RECORD) {
		rule->kind = RULE_FRAME_RECORD;
	} else if (shape & SHAPE_STRETCHED) {
		rule->cfa_form = CFA_INDIRECT;
		rule->cfa_base = rule->ra_base = rule->fp_base = BASE_FP;
		rule->cfa_offset = -8;
		rule->ra_offset = 8;
	} else {
		rule->cfa_base = BASE_SP;
		rule->cfa_offset = (__s32)(shape & SHAPE_SIZE);
		rule->ra_base = rule->fp_base = BASE_CFA;
		rule->ra_offset = -8;
		rule->fp_offset = -16;
	}
}

SCRIPT_INLINE void script_set_frame(struct walker *walker, __u64 id)
{
	walker->frame = script_frame(id == SCRIPT_HIDDEN ? IMAGE_HIDDEN : id, 0);
}

/* Says that the present frame is the code `id`, and lets the next walk know so by its pc. */
SCRIPT_STEP int script_claim(struct walker *walker, __u64 id, __u32 shape)
{
	__u64 key;

	if (!walker)
		return SCRIPT_NOT_OURS;
	key = script_key(walker, script_cursor(walker)->pc);
	if (!script_cursor(walker)->interrupted && shape & (SHAPE_BY_SLOT | SHAPE_BY_SLOTS)) {
		script_remember(walker, key, SCRIPT_HIDDEN, shape);
		key = script_key_by_slots(walker, key, shape);
	}
	if (!script_cursor(walker)->interrupted)
		script_remember(walker, key, id, shape);
	script_set_frame(walker, id);
	script_set_rule(walker, shape);
	return SCRIPT_OURS;
}
