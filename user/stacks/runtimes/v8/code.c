/* From a place in V8's bytecode or machine code to the functions there, and their positions. */
#include "base/util.h"
#include "runtime_code.h"
#include "stacks/runtimes/v8/v8.h"

#define CODE_ALIGNMENT 32
#define LARGEST_CODE (1U << 20)
#define LARGEST_TABLE (256U << 10)
#define MOST_INLINED 64
#define CODE_KIND 15
#define STREAM_CODE 8
#define SHARED_DATA 8
#define WRAPPED_FUNCTION 8
#define ARRAY_LENGTH 8
#define ARRAY_BYTES 16
#define WEAK_REFERENCE 2
/* Bytecodes below this only widen the operands of the next one. */
#define FIRST_PLAIN_BYTECODE 4

struct stream {
	struct remote *remote;
	uint64_t at, end;
};

static struct stream open_bytes(const struct v8_heap *heap, uint64_t array)
{
	uint32_t size = v8_integer(v8_field(heap, array, ARRAY_LENGTH));
	uint64_t start = array - 1 + ARRAY_BYTES;

	return (struct stream){ heap->remote, start, start + MIN(size, LARGEST_TABLE) };
}

/* Seven bits to a byte, the lowest first. */
static uint64_t take_number(struct stream *stream)
{
	uint64_t number = 0;

	for (unsigned int shift = 0; shift < 64 && stream->at < stream->end; shift += 7) {
		uint8_t byte = remote_byte(stream->remote, stream->at++);

		number |= (uint64_t)(byte & 127) << shift;
		if (byte < 128)
			break;
	}
	return number;
}

static uint64_t unfold_sign(uint64_t number)
{
	return number >> 1 ^ -(number & 1);
}

/* The last SourcePosition up to `offset`, or 0. The sign of a step says only if it is a statement.
 */
static uint64_t position_at(const struct v8_heap *heap, uint64_t table, uint64_t offset)
{
	struct stream stream = open_bytes(heap, table);
	uint64_t position = 0, start = 0;

	while (stream.at < stream.end && !heap->remote->failed) {
		start += take_number(&stream) >> 1;
		if (start > offset)
			break;
		position += unfold_sign(take_number(&stream));
	}
	return position;
}

/* Both parts are stored plus one. A position with its lowest bit set is one in V8's own source. */
static uint32_t script_position(uint64_t position)
{
	return position & 1 ? V8_NOWHERE : (uint32_t)(position >> 1 & 0x3fffffff) - 1;
}

static uint32_t inlining_of(uint64_t position)
{
	return position >> 31 & 0xffff;
}

/* V8 makes a function's table only once something needs it, and until then has a placeholder. */
static uint32_t position_in_bytecode(const struct v8_heap *heap, uint64_t bytecode, uint64_t offset)
{
	uint64_t table = v8_field(heap, bytecode, heap->own->bytecode_positions);

	if (v8_type(heap, table) != heap->own->table_type)
		return V8_NOWHERE;
	return script_position(position_at(heap, table, offset + 1));
}

struct machine_code {
	uint64_t code, start; /* `code` is 0 if none was found */
};

/* Instructions follow the header of their object, which is found by searching back for a map. */
static struct machine_code find_code(const struct v8_heap *heap, uint64_t pc)
{
	const struct v8 *own = heap->own;

	for (uint64_t at = pc - pc % CODE_ALIGNMENT; pc - at < LARGEST_CODE; at -= CODE_ALIGNMENT) {
		struct machine_code found = { at + 1, at + own->code_start };
		uint64_t map = remote_word(heap->remote, at);

		if (heap->remote->failed)
			break;
		if (map >> 48 || v8_type(heap, at + 1) != (own->stream_type ?: own->code_type))
			continue;
		if (own->stream_type) {
			found.code = v8_field(heap, at + 1, STREAM_CODE);
			found.start = v8_field(heap, found.code, own->code_start);
		}
		if (pc - found.start < (uint32_t)v8_field(heap, found.code, own->code_size))
			return found;
		break;
	}
	return (struct machine_code){};
}

static uint64_t size_of_bytecode(const struct v8_heap *heap, uint64_t at)
{
	const struct v8 *own = heap->own;
	uint8_t bytecode = remote_byte(heap->remote, at);
	size_t scale = bytecode < FIRST_PLAIN_BYTECODE ? bytecode % 2 + 1 : 0;

	if (scale)
		bytecode = remote_byte(heap->remote, at + 1);
	return !!scale + own->bytecode_sizes[scale * own->bytecodes + bytecode % own->bytecodes];
}

/* Its table has the size of the prologue, and then that of each bytecode's instructions. */
static uint32_t position_in_baseline(const struct v8_heap *heap, struct machine_code found,
				     const struct v8_facts *facts)
{
	struct stream sizes =
		open_bytes(heap, v8_field(heap, found.code, heap->own->code_positions));
	uint64_t first = facts->bytecode - 1 + heap->own->bytecode_start, offset = 0;
	uint64_t end = found.start + take_number(&sizes);

	while (heap->own->bytecodes && facts->pc >= end && sizes.at < sizes.end &&
	       !heap->remote->failed) {
		end += take_number(&sizes);
		if (facts->pc < end)
			return position_in_bytecode(heap, facts->bytecode, offset);
		offset += size_of_bytecode(heap, first + offset);
	}
	return V8_NOWHERE;
}

static uint64_t function_in(const struct v8_heap *heap, uint64_t reference)
{
	reference &= ~(uint64_t)WEAK_REFERENCE;
	return v8_type(heap, reference) == heap->layout->shared_type ?
		       reference :
		       v8_field(heap, reference, WRAPPED_FUNCTION);
}

/* Each inlining has the position of its call, and the index of its function among the literals. */
static bool add_optimised(const struct v8_heap *heap, struct machine_code found,
			  const struct v8_facts *facts, v8_places *places)
{
	const struct v8 *own = heap->own;
	uint64_t data = v8_field(heap, found.code, own->code_data), position = 0;

	if (function_in(heap, v8_element(heap, data, own->own_function)) != facts->shared)
		return false;
	if (!facts->has_returned || !arch_v8_is_deopt_exit(remote_int(heap->remote, facts->pc + 1)))
		position = position_at(heap, v8_field(heap, found.code, own->code_positions),
				       facts->pc - found.start);
	while (inlining_of(position) && places->len < MOST_INLINED) {
		uint64_t inlinings = v8_element(heap, data, own->inlinings);
		uint64_t index = 2ULL * (inlining_of(position) - 1);
		int32_t literal = (int32_t)v8_element(heap, inlinings, index + 1);
		uint64_t literals = v8_element(heap, data, own->literals);
		struct v8_place place = { facts->shared, script_position(position) };

		if (literal >= 0)
			place.shared = function_in(heap, v8_element(heap, literals, literal));
		vec_push(places, place);
		position = v8_element(heap, inlinings, index);
	}
	vec_push(places, (struct v8_place){ facts->shared, script_position(position) });
	return !inlining_of(position);
}

/* A function with baseline code leads to its bytecode through that. */
static bool runs_bytecode(const struct v8_heap *heap, const struct v8_facts *facts)
{
	uint64_t data = v8_field(heap, facts->shared, SHARED_DATA);

	if (v8_type(heap, data) == heap->own->code_type)
		data = v8_field(heap, data, heap->own->code_data);
	return data == facts->bytecode;
}

/*
 * In a stale stack, the frame's function may have been moved and another put in its place. It is
 * believed only if the code agrees, or if it is a builtin, which has no script and stays put.
 */
bool v8_find_places(const struct v8_heap *heap, const struct v8_facts *facts, bool lines,
		    v8_places *places)
{
	struct machine_code found =
		facts->pc ? find_code(heap, facts->pc) : (struct machine_code){};
	bool is_baseline = found.code && (v8_field(heap, found.code, heap->own->code_flags) &
					  CODE_KIND) == heap->own->baseline_kind;
	struct v8_place place = { facts->shared, V8_NOWHERE };

	heap->remote->failed = false;
	if (found.code && !is_baseline && add_optimised(heap, found, facts, places))
		return true;
	heap->remote->failed = false;
	places->len = 0;
	if (facts->is_stale && facts->check >> 32 && !runs_bytecode(heap, facts))
		return false;
	if (lines && facts->bytecode && is_baseline)
		place.position = position_in_baseline(heap, found, facts);
	else if (lines && facts->bytecode && facts->offset)
		place.position = position_in_bytecode(
			heap, facts->bytecode, facts->offset + 1 - heap->own->bytecode_start);
	vec_push(places, place);
	return true;
}
