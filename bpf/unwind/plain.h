/*
 * The hot loop: frames of the usual sort, in the last two mappings, whose rules are cached.
 *
 * It makes no call for each frame, as one costs more than the step where returns are hardened
 * against speculation. Whatever else it meets, it stops before that frame and leaves it to
 * unwind_step(). The self-check compares the two.
 *
 * Each barrier_var() keeps clang from spilling addresses or working them out twice.
 */
#pragma once

#include "unwind/rules.h"
#include "unwind/space.h"
#include "unwind/window.h"

/* Frames in one call. The verifier goes through each. */
#define PLAIN_RUN 32

/* A plain rule's offsets are whole words, so `at` is aligned if the return address was. */
static __always_inline bool restore(const struct stack_memory *memory, __u64 at, __u64 *to)
{
	if (at >= memory->window_size)
		return false;
	*to = window_word(memory, at);
	return true;
}

/*
 * Returns `at`, where a frame's return address lies, but sooner. That follows from the frame's
 * `address` only through a chain of loads, which the next frame would have to wait for. So it is
 * guessed from the `last` one, by the stride last seen at this address. The CPU predicts that the
 * guess is right, and works on several frames at once.
 */
static __always_inline __u64 foresee(struct walker *walker, __u64 address, __u64 last, __u64 at)
{
	__u16 *stride = (void *)walker->strides + (address & (sizeof(walker->strides) - 2));
	__u64 guess = last + *stride, error = guess - at;

	barrier_var(error); /* or clang sees that the two are the same */
	if (!error)
		return guess;
	*stride = at - last;
	return at;
}

/* Steps out of the frame at `address`, whose return address then lies at `*last` in the window. */
static __always_inline bool step_plainly(struct walker *walker, const struct unwind_rule *rule,
					 __u64 address, __u64 *last)
{
	struct stack_memory *memory = &walker->memory;
	struct unwind_cursor *cursor = &memory->cursor;
	__u64 cfa = (rule->cfa_base == BASE_SP ? cursor->sp : cursor->fp) + rule->cfa_offset;
	__u64 at = cfa + rule->ra_offset - memory->window_start;

	if (at % 8 || at >= memory->window_size) {
		read_through_window(memory, at + memory->window_start);
		if (cursor->unreadable)
			return false;
		at = cfa + rule->ra_offset - memory->window_start;
	}
	*last = foresee(walker, address, *last, at);
	/* The frame pointer comes last: after a failure, unwind_step() needs the old one. */
	if (rule->aux_base != BASE_SAME &&
	    !restore(memory, cfa + rule->aux_offset - memory->window_start, &cursor->aux))
		return false;
	if (rule->fp_base != BASE_SAME &&
	    !restore(memory, cfa + rule->fp_offset - memory->window_start, &cursor->fp))
		return false;
	cursor->sp = cfa;
	return true;
}

/* Returns an enum walk_end. */
__noinline int walk_plain_frames(struct walker *walker)
{
	__u64 address, last = 0, i;
	enum walk_end end = WALK_ON;
	struct frame *frames;

	if (!walker || stacks.unwind_mode != UNWIND_AUTO)
		return WALK_ON;
	i = walker->stack.depth;
	if (i > MAX_USER_FRAMES - PLAIN_RUN ||
	    (!FRAME_RECORD_GIVES_SP && walker->memory.cursor.by_frame_pointer))
		return WALK_ON;
	frames = &walker->stack.frames[i];
	address = cursor_address(&walker->memory.cursor);
#pragma nounroll
	for (i = 0; i < PLAIN_RUN; i++) {
		const struct unwind_rule *rule;
		const struct mapping *in;
		struct frame frame;
		__u64 hash;

		barrier_var(walker);
		in = &walker->here;
		if (!holds(in, address)) {
			in = &walker->before;
			if (!holds(in, address))
				break;
		}
		frames[i] = frame = frame_in(in, address);
		hash = hash_frame(walker->hash, frame);
		rule = &unwind_rules[cached_rule(frame)];
		barrier_var(rule);
		if (rule->kind != RULE_PLAIN) {
			if (rule->kind == RULE_END) {
				walker->hash = hash;
				end = WALK_COMPLETE;
				i++;
			}
			break;
		}
		if (!step_plainly(walker, rule, address, &last))
			break;
		address = untagged(&walker->memory.cursor, window_word(&walker->memory, last)) - 1;
		walker->hash = hash;
	}
	if (i) {
		struct unwind_cursor *cursor = &walker->memory.cursor;

		walker->stack.depth += i;
		cursor->pc = address + 1;
		cursor->interrupted = cursor->by_frame_pointer = false;
	}
	return end;
}
