/*
 * HotSpot's frames, which lie on the native stack. An interpreted one has a frame pointer, and its
 * method in a fixed slot. A compiled one has neither, but its blob in the code cache has its size.
 */
#pragma once

#include "runtime_code.h"
#include "runtimes/host.h"

#define HOTSPOT_MOST_HEAPS 4
/* Each step back through a heap's map of segments covers up to 254 of them. */
#define HOTSPOT_MOST_HOPS 128
#define HOTSPOT_FREE_SEGMENT 0xff
#define HOTSPOT_SLOT_LAST_SP (-16)

SCRIPT_INLINE __u64 hotspot_variable(struct walker *walker, __u64 address)
{
	return script_word(walker, walker->script.bias + address);
}

/* Loads the code heap that holds `pc`. */
SCRIPT_STEP int hotspot_load_heap(struct walker *walker, __u64 pc)
{
	const struct hotspot_layout *layout;
	__u64 array, heaps;
	__u32 count;

	if (!walker)
		return false;
	layout = &walker->script.layout.hotspot;
	array = hotspot_variable(walker, layout->heaps);
	count = script_number(walker, array + layout->array_length);
	heaps = script_word(walker, array + layout->array_data);
	for (__u32 i = 0; i < HOTSPOT_MOST_HEAPS && i < count; i++)
		if (script_load(walker, script_word(walker, heaps + 8ULL * i),
				HOTSPOT_HEAP_BYTES) &&
		    pc >= script_member(walker, layout->heap_low) &&
		    pc < script_member(walker, layout->heap_high))
			return true;
	return false;
}

/* `outer` is the heap's map, and `next` a segment. `state` is set once that starts a block. */
static long hotspot_hop_back(__u32 index, struct walker **context)
{
	struct script_walk *script = &(*context)->script;
	__u8 hop = HOTSPOT_FREE_SEGMENT;

	(void)index;
	if (!script_read(*context, &hop, 1, script->outer + script->next) ||
	    hop == HOTSPOT_FREE_SEGMENT)
		return 1;
	script->next -= hop;
	script->state = !hop;
	return !hop;
}

/* Loads the blob of code that holds `pc`. Returns its address, or 0. */
SCRIPT_STEP __u64 hotspot_load_blob(struct walker *walker, __u64 pc)
{
	const struct hotspot_layout *layout;
	struct walker *context = walker;
	__u64 low, shift, blob;

	if (!walker || !hotspot_load_heap(walker, pc))
		return 0;
	layout = &walker->script.layout.hotspot;
	low = script_member(walker, layout->heap_low);
	shift = script_member(walker, layout->heap_shift) & 31;
	walker->script.outer = script_member(walker, layout->heap_map);
	walker->script.next = (pc - low) >> shift;
	walker->script.state = false;
	script_loop(HOTSPOT_MOST_HOPS, hotspot_hop_back, &context);
	blob = low + (walker->script.next << shift) + layout->block_bytes;
	return walker->script.state && script_load(walker, blob, HOTSPOT_BLOB_BYTES) ? blob : 0;
}

SCRIPT_INLINE __u64 hotspot_announce(struct walker *walker)
{
	const struct hotspot_facts *facts = &walker->code.facts.hotspot;
	__u64 id;

	id = mix(mix(script_key(walker, facts->address), facts->check), facts->class_hash);
	id = script_code_id(mix(id, facts->position));
	if (script_is_new(walker, id))
		script_announce(walker, id, sizeof(*facts));
	return id;
}

/* The walk ends at this frame. */
SCRIPT_INLINE int hotspot_give_up(struct walker *walker, __u64 id)
{
	script_set_frame(walker, id);
	walker->rule = (struct unwind_rule){ .kind = RULE_UNKNOWN };
	return SCRIPT_OURS;
}

/*
 * A thread that is interrupted in the interpreter has its place in a register. If its frame is
 * calling out, it is between two frames, and may have passed through compiled ones since.
 */
SCRIPT_STEP int hotspot_interpreted(struct walker *walker)
{
	const struct hotspot_layout *layout;
	__u64 method, body, place, class_name;
	struct unwind_cursor *cursor;
	struct hotspot_facts *facts;

	if (!walker)
		return SCRIPT_NOT_OURS;
	layout = &walker->script.layout.hotspot;
	facts = &walker->code.facts.hotspot;
	cursor = script_cursor(walker);
	method = script_slot(walker, HOTSPOT_SLOT_METHOD);
	place = script_slot(walker, HOTSPOT_SLOT_BYTECODE);
	body = script_word(walker, method + layout->const_method);
	if (cursor->sp > cursor->fp + HOTSPOT_SLOT_BYTECODE ||
	    !script_load(walker, body, HOTSPOT_METHOD_BYTES))
		return hotspot_give_up(walker, SCRIPT_HIDDEN);
	place -= body + layout->const_method_bytes;
	if (cursor->interrupted || place >= (__u16)script_member(walker, layout->code_size))
		place = HOTSPOT_NOWHERE;
	if (cursor->interrupted && script_slot(walker, HOTSPOT_SLOT_LAST_SP))
		cursor->doubt = DOUBT_GAP;
	class_name = script_member(walker, layout->constants);
	class_name = script_word(walker, class_name + layout->pool_holder);
	class_name = script_word(walker, class_name + layout->class_name);
	facts->address = method;
	facts->check =
		hotspot_method_check(body, class_name, script_member(walker, layout->name_index));
	facts->position = place;
	facts->form = HOTSPOT_INTERPRETED;
	facts->class_hash = script_number(walker, class_name + layout->symbol_hash);
	return script_claim(walker, hotspot_announce(walker), SHAPE_STRETCHED | SHAPE_BY_SLOTS);
}

/* Of the blob that is loaded. */
SCRIPT_INLINE __u64 hotspot_part(const struct walker *walker, __u64 blob, __u16 member)
{
	__u64 value = script_member(walker, member);

	return walker->script.layout.hotspot.has_offsets ? blob + (__u32)value : value;
}

SCRIPT_INLINE __u32 hotspot_frame_bytes(const struct walker *walker)
{
	__u32 words = script_member(walker, walker->script.layout.hotspot.frame_size);

	return words >= 2 && words <= SHAPE_SIZE / 8 ? 8 * words : 0;
}

/* A thread can be interrupted while its frame is being built or taken down. */
SCRIPT_STEP int hotspot_interrupted(struct walker *walker, __u64 blob, __u64 id)
{
	const struct hotspot_layout *layout;
	__u64 code[3] = {}, pc;
	bool is_built;
	__s16 built_at;

	if (!walker)
		return SCRIPT_NOT_OURS;
	layout = &walker->script.layout.hotspot;
	pc = script_cursor(walker)->pc;
	built_at = (__s16)script_member(walker, layout->frame_complete);
	is_built = built_at >= 0 && pc >= hotspot_part(walker, blob, layout->code_begin) + built_at;
	script_read(walker, code, sizeof(code), pc - 8);
	script_set_frame(walker, id);
	if (arch_hotspot_edge(code, is_built, &walker->rule))
		return SCRIPT_OURS;
	if (!is_built || !hotspot_frame_bytes(walker))
		return hotspot_give_up(walker, id);
	script_set_rule(walker, hotspot_frame_bytes(walker));
	return SCRIPT_OURS;
}

/* A frame whose code was thrown away returns to a handler, and keeps its real pc in itself. */
SCRIPT_STEP int hotspot_compiled(struct walker *walker, __u64 blob)
{
	const struct hotspot_layout *layout;
	const struct unwind_cursor *cursor;
	struct hotspot_facts *facts;
	__u64 pc, id;

	if (!walker)
		return SCRIPT_NOT_OURS;
	layout = &walker->script.layout.hotspot;
	facts = &walker->code.facts.hotspot;
	cursor = script_cursor(walker);
	pc = cursor->pc;
	if (!cursor->interrupted && (pc == hotspot_part(walker, blob, layout->deopt_handlers[0]) ||
				     pc == hotspot_part(walker, blob, layout->deopt_handlers[1])))
		pc = script_stack_word(
			walker, cursor->sp + (__s32)script_member(walker, layout->original_pc));
	facts->address = blob;
	facts->check = (__u32)script_member(walker, layout->compile_id);
	facts->position = cursor->interrupted ? HOTSPOT_NOWHERE :
						pc - hotspot_part(walker, blob, layout->code_begin);
	facts->form = HOTSPOT_COMPILED;
	facts->class_hash = 0;
	id = hotspot_announce(walker);
	if (cursor->interrupted)
		return hotspot_interrupted(walker, blob, id);
	if (!hotspot_frame_bytes(walker))
		return hotspot_give_up(walker, id);
	if (pc == cursor->pc)
		return script_claim(walker, id, hotspot_frame_bytes(walker));
	script_set_frame(walker, id);
	script_set_rule(walker, hotspot_frame_bytes(walker));
	return SCRIPT_OURS;
}

/* Where the VM called Java. That frame leads to the thread, and so to the monitor that it wants. */
SCRIPT_INLINE int hotspot_entry(struct walker *walker)
{
	const struct hotspot_layout *layout = &walker->script.layout.hotspot;

	if (walker->script.thread.futex) {
		__u64 thread = script_word(walker, script_slot(walker, HOTSPOT_SLOT_CALL_WRAPPER));

		walker->script.lock = script_word(walker, thread + layout->pending_monitor);
	}
	script_set_frame(walker, SCRIPT_HIDDEN);
	script_set_rule(walker, SHAPE_RECORD);
	return SCRIPT_OURS;
}

SCRIPT_STEP int hotspot_look_at_frame(struct walker *walker)
{
	const struct hotspot_layout *layout;
	const struct unwind_cursor *cursor;
	__u64 stubs, blob;

	if (!walker || !(walker->frame.image & IMAGE_ANONYMOUS))
		return SCRIPT_NOT_OURS;
	layout = &walker->script.layout.hotspot;
	cursor = script_cursor(walker);
	if (cursor->pc == hotspot_variable(walker, layout->call_stub_return))
		return hotspot_entry(walker);
	stubs = hotspot_variable(walker, layout->interpreter);
	if (cursor->pc - script_word(walker, stubs + layout->stub_buffer) <
	    script_number(walker, stubs + layout->stub_limit))
		return hotspot_interpreted(walker);
	blob = hotspot_load_blob(walker, cursor->pc);
	if (!blob)
		return SCRIPT_NOT_OURS;
	if ((__u16)script_member(walker, layout->header_size) == layout->nmethod_bytes)
		return hotspot_compiled(walker, blob);
	if (!hotspot_frame_bytes(walker))
		return SCRIPT_NOT_OURS;
	return cursor->interrupted ?
		       hotspot_interrupted(walker, blob, SCRIPT_HIDDEN) :
		       script_claim(walker, SCRIPT_HIDDEN, hotspot_frame_bytes(walker));
}
