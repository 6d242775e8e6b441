/* One frame of any kind: what the hot loop of plain.h leaves over. user/unwind/resume.c is its
 * twin. */
#pragma once

#include "unwind/probed.h"
#include "unwind/rules.h"
#include "unwind/scripts.h"
#include "unwind/signs.h"
#include "unwind/space.h"

static __always_inline __u32 rule_at(struct walker *walker, struct frame frame)
{
	if (stacks.unwind_mode == UNWIND_FP || (frame.image & IMAGE_ANONYMOUS))
		return RULE_OF_FRAME_POINTER;
	if (stacks.self_check && walker->memory.uncached)
		return search_rule(frame.image, frame.offset);
	return cached_rule(frame) ?: search_and_cache_rule(frame);
}

/* Most walks need only the few that prepare_walk() read. */
static __always_inline void read_all_registers(struct walker *walker)
{
	bpf_probe_read_kernel(walker->memory.cursor.registers,
			      sizeof(walker->memory.cursor.registers), (void *)walker->registers);
}

/* Sets the walker's `frame` and `rule` to those of its cursor. Returns an enum walk_end. */
static __always_inline int look_up(struct walker *walker)
{
	const struct unwind_cursor *cursor = &walker->memory.cursor;
	__u64 address = cursor_address(cursor);
	__u32 number;
	int verdict;

	if (!holds(&walker->here, address) && !enter_mapping(walker, address)) {
		walker->frame = (struct frame){ IMAGE_NOWHERE, address };
		return outside_code(cursor, &walker->rule);
	}
	walker->frame = frame_in(&walker->here, address);
	walker->is_fleeting |= walker->frame.image & IMAGE_ANONYMOUS;
	number = rule_at(walker, walker->frame);
	if (number == RULE_MISSING)
		return WALK_NO_TABLE;
	walker->rule = unwind_rules[bounded(number, MAX_RULES)];
	verdict = has_runtimes() ? look_at_script_frame(walker) : SCRIPT_NOT_OURS;
	if (verdict != SCRIPT_NOT_OURS)
		return verdict == SCRIPT_OURS ? WALK_ON : WALK_NO_TABLE;
	if (must_follow_call(cursor, &walker->rule) && !may_follow_call(cursor->pc))
		return WALK_ASTRAY;
	if (number == RULE_OF_FRAME_POINTER)
		walker->rule = rule_by_sign(find_sign(walker));
	return WALK_ON;
}

/* Records the frame that was looked up, and steps out of it. Returns an enum walk_end. */
static __always_inline int leave_frame(struct walker *walker)
{
	if (walker->memory.cursor.doubt == DOUBT_GAP) {
		push_frame(walker, (struct frame){ IMAGE_GAP, 0 });
		walker->memory.cursor.has_gaps = true;
	}
	if (walker->stack.depth >= MAX_USER_FRAMES)
		return WALK_TOO_DEEP;
	if (walker->frame.image != IMAGE_HIDDEN)
		push_frame(walker, frame_for(&walker->rule, walker->frame));
	return unwind_step(&walker->memory, &walker->rule);
}

/* Returns an enum walk_end. */
__noinline int walk_frame(struct walker *walker)
{
	int end;

	if (!walker)
		return WALK_ASTRAY;
	if (walker->stack.depth >= MAX_USER_FRAMES)
		return WALK_TOO_DEEP;
	if (!walker->stack.depth)
		read_all_registers(walker);
	if (stacks.unwind_mode == UNWIND_COPY)
		return WALK_NO_TABLE;
	if (walker->memory.cursor.pc % PAGE_SIZE_MIN == 0) /* as the kernel's trampoline is */
		restore_probed_return(walker);
	end = look_up(walker);
	return end == WALK_ON ? leave_frame(walker) : end;
}
