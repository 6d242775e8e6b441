/*
 * V8's frames, which lie on the native stack and all have a frame pointer. The word below it is a
 * small even number in a frame of V8's own, and a context in that of a JavaScript function.
 */
#pragma once

#include "runtimes/host.h"

#define V8_MOST_FRAME_MARKS 128

SCRIPT_INLINE __u64 v8_field(struct walker *walker, __u64 object, __u32 offset)
{
	return script_word(walker, object - 1 + offset);
}

SCRIPT_STEP int v8_has_type(struct walker *walker, __u64 object, __u32 type)
{
	return walker && object % 8 == 1 &&
	       (__u16)script_number(walker, v8_field(walker, object, 0) - 1 + V8_INSTANCE_TYPE) ==
		       type;
}

/* Fills in the facts about the function. False if the frame has none. */
SCRIPT_STEP int v8_find_function(struct walker *walker)
{
	const struct v8_layout *layout;
	struct v8_facts *facts;
	__u64 script;

	if (!walker)
		return false;
	layout = &walker->script.layout.v8;
	facts = &walker->code.facts.v8;
	facts->shared = v8_field(walker, script_slot(walker, V8_SLOT_FUNCTION), layout->shared);
	if (!v8_has_type(walker, facts->shared, layout->shared_type))
		return false;
	script = v8_field(walker, facts->shared, layout->script);
	script = v8_has_type(walker, script, layout->script_type) ?
			 v8_field(walker, script, V8_SCRIPT_ID) >> 32 :
			 0;
	facts->check = v8_function_check(
		script, script_number(walker, facts->shared - 1 + layout->literal_id));
	return true;
}

/*
 * The interpreter keeps its place in the frame only while it calls. Optimised code may have left
 * those slots as an earlier frame had them, so the loader goes by the pc first.
 */
SCRIPT_STEP __u64 v8_identify(struct walker *walker)
{
	const struct unwind_cursor *cursor;
	struct v8_facts *facts;
	__u64 id, offset = 1;

	if (!walker)
		return 0;
	facts = &walker->code.facts.v8;
	cursor = script_cursor(walker);
	facts->bytecode = script_slot(walker, V8_SLOT_BYTECODE);
	if (cursor->sp <= cursor->fp + V8_SLOT_OFFSET &&
	    v8_has_type(walker, facts->bytecode, walker->script.layout.v8.bytecode_type))
		offset = script_slot(walker, V8_SLOT_OFFSET);
	else
		facts->bytecode = 0;
	facts->has_returned = !cursor->interrupted;
	facts->is_stale = script_is_stale(walker);
	facts->offset = !(__u32)offset && facts->has_returned ? offset >> 32 : 0;
	facts->pc = walker->frame.image & IMAGE_ANONYMOUS ? cursor->pc - facts->has_returned : 0;
	id = mix(mix(script_key(walker, facts->shared), facts->check), facts->offset);
	facts->code = facts->pc ? script_word(walker, facts->pc) : 0;
	id = mix(mix(id, facts->pc), facts->code);
	id = script_code_id(id + facts->is_stale * 4ULL);
	if (script_is_new(walker, id))
		script_announce(walker, id, sizeof(*facts));
	return id;
}

SCRIPT_STEP int v8_look_at_frame(struct walker *walker)
{
	struct unwind_cursor *cursor;
	__u64 mark, id;

	if (!walker)
		return SCRIPT_NOT_OURS;
	cursor = script_cursor(walker);
	if (cursor->fp - cursor->sp >= SHAPE_SIZE || cursor->fp == cursor->sp || cursor->fp % 8)
		return SCRIPT_NOT_OURS;
	mark = script_slot(walker, V8_SLOT_CONTEXT);
	if (mark && mark < V8_MOST_FRAME_MARKS && !(mark % 2)) {
		script_set_rule(walker, SHAPE_RECORD);
		return SCRIPT_OURS;
	}
	if (mark % 8 != 1 || cursor->sp > cursor->fp + V8_SLOT_FUNCTION)
		return SCRIPT_NOT_OURS;
	/* The collector may have moved the function since the stack was copied. */
	if (!v8_find_function(walker)) {
		script_set_frame(walker, SCRIPT_UNKNOWN);
		script_set_rule(walker, SHAPE_RECORD);
		return SCRIPT_OURS;
	}
	id = v8_identify(walker);
	return script_claim(
		walker, id,
		SHAPE_RECORD | (walker->code.facts.v8.bytecode ? SHAPE_BY_SLOTS : SHAPE_BY_SLOT));
}
