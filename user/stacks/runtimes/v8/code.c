/* Tells which of V8's tiers runs a frame, and has that one's tables read. */
#include "base/util.h"
#include "stacks/runtimes/v8/v8.h"

#define CODE_ALIGNMENT 16
#define LARGEST_CODE (1U << 20)
#define CODE_KIND 15
#define STREAM_CODE 8

static struct v8_code read_code(const struct v8_heap *heap, uint64_t object)
{
	const struct v8_release *release = heap->own->release;
	struct v8_code found = { .code = object, .start = object - 1 + heap->own->code_header };

	if (heap->own->stream_type) {
		found.code = v8_field(heap, object, STREAM_CODE);
		found.start = v8_field(heap, found.code, release->code_start);
	}
	found.end = found.start + (uint32_t)v8_field(heap, found.code, release->code_size);
	found.positions = v8_field(heap, found.code, release->code_positions);
	found.kind = v8_field(heap, found.code, release->code_flags) & CODE_KIND;
	return found;
}

/*
 * Instructions follow the header of their object, which is found by searching back for a map. Where
 * there is no object at all, the pc is in a copy that V8 has made of its builtins.
 */
static struct v8_code find_code(const struct v8_heap *heap, const struct v8_facts *facts,
				bool *is_builtin)
{
	uint64_t pc = facts->pc, key = mix(mix(mix(0, heap->remote->witness.pid), pc), facts->code);
	struct v8 *own = heap->own;

	*is_builtin = !pc || own->builtins[key % V8_BUILTINS_KEPT] == key;
	if (*is_builtin || remote_word(heap->remote, pc) != facts->code || heap->remote->failed)
		return (struct v8_code){};
	*is_builtin = true;
	for (uint64_t at = pc - pc % CODE_ALIGNMENT;
	     pc - at < LARGEST_CODE && !heap->remote->failed; at -= CODE_ALIGNMENT) {
		uint32_t type =
			remote_word(heap->remote, at) >> 48 ? V8_NO_TYPE : v8_type(heap, at + 1);
		struct v8_code found;

		*is_builtin &= type == V8_NO_TYPE;
		if (type != (own->stream_type ?: own->code_type))
			continue;
		found = read_code(heap, at + 1);
		return pc >= found.start && pc < found.end ? found : (struct v8_code){};
	}
	if (*is_builtin)
		own->builtins[key % V8_BUILTINS_KEPT] = key;
	return (struct v8_code){};
}

/*
 * In a stale stack, the frame's function may have been moved and another put in its place. It is
 * believed only if the code agrees, or if it is a builtin, which has no script and stays put.
 */
bool v8_find_places(const struct v8_heap *heap, const struct v8_facts *facts, bool lines,
		    v8_places *places)
{
	bool is_builtin;
	struct v8_code found = find_code(heap, facts, &is_builtin);
	bool is_baseline = found.code && found.kind == heap->own->baseline_kind;
	bool has_bytecode =
		facts->bytecode && v8_bytecode_of(heap, facts->shared) == facts->bytecode;
	bool has_script = facts->check >> 32;
	struct v8_place place = { facts->shared, V8_NOWHERE };

	heap->remote->failed = false;
	if (found.code && !is_baseline && v8_add_optimised(heap, found, facts, lines, places))
		return true;
	heap->remote->failed = false;
	places->len = 0;
	if (facts->is_stale && has_script && !has_bytecode)
		return false;
	/* Of optimised code that is gone, there is no telling what was inlined. */
	if (!is_builtin && !is_baseline)
		vec_push(places, (struct v8_place){});
	if (lines && has_bytecode && is_baseline)
		place.position = v8_position_in_baseline(heap, found, facts);
	else if (lines && has_bytecode && is_builtin && facts->offset)
		place.position = v8_position_in_bytecode(
			heap, facts->bytecode, facts->offset + 1 - heap->own->bytecode_start);
	vec_push(places, place);
	return true;
}
