/* V8's tables from places in bytecode or machine code to positions in a script. */
#include "base/util.h"
#include "stacks/runtimes/v8/v8.h"

#define LARGEST_TABLE (1U << 20)
#define SHARED_DATA 8
#define ARRAY_LENGTH 8
#define ARRAY_BYTES 16
/* Bytecodes below this only widen the operands of the next one. */
#define FIRST_PLAIN_BYTECODE 4

struct v8_stream v8_open_bytes(const struct v8_heap *heap, uint64_t array)
{
	uint32_t size = v8_integer(v8_field(heap, array, ARRAY_LENGTH));
	uint64_t start = array - 1 + ARRAY_BYTES;

	return (struct v8_stream){ heap->remote, start, start + MIN(size, LARGEST_TABLE) };
}

/* Seven bits to a byte, the lowest first. */
uint64_t v8_take_number(struct v8_stream *stream)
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

/* Entries are pairs of signed steps. The sign of the first says only whether it is a statement. */
uint64_t v8_position_at(const struct v8_heap *heap, uint64_t table, uint64_t offset)
{
	struct v8_stream stream = v8_open_bytes(heap, table);
	uint64_t position = 0, start = 0;

	while (stream.at < stream.end && !heap->remote->failed) {
		uint64_t step;

		start += v8_take_number(&stream) >> 1;
		if (start > offset)
			break;
		step = v8_take_number(&stream);
		position += step >> 1 ^ -(step & 1);
	}
	return position;
}

/* A function with baseline code leads to its bytecode through that. */
uint64_t v8_bytecode_of(const struct v8_heap *heap, uint64_t shared)
{
	uint64_t data = v8_field(heap, shared, SHARED_DATA);

	if (v8_type(heap, data) == heap->own->code_type)
		data = v8_field(heap, data, heap->own->release->code_data);
	return v8_type(heap, data) == heap->layout->bytecode_type ? data : 0;
}

/* V8 makes a function's table only once something needs it, and until then has a placeholder. */
uint32_t v8_position_in_bytecode(const struct v8_heap *heap, uint64_t bytecode, uint64_t offset)
{
	uint64_t table =
		bytecode ? v8_field(heap, bytecode, heap->own->release->bytecode_positions) : 0;

	if (v8_type(heap, table) != heap->own->table_type)
		return V8_NOWHERE;
	return v8_script_position(v8_position_at(heap, table, offset + 1));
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
uint32_t v8_position_in_baseline(const struct v8_heap *heap, struct v8_code found,
				 const struct v8_facts *facts)
{
	struct v8_stream sizes = v8_open_bytes(heap, found.positions);
	uint64_t first = facts->bytecode - 1 + heap->own->bytecode_start, offset = 0;
	uint64_t end = found.start + v8_take_number(&sizes);

	while (heap->own->bytecodes && facts->pc >= end && sizes.at < sizes.end &&
	       !heap->remote->failed) {
		end += v8_take_number(&sizes);
		if (facts->pc < end)
			return v8_position_in_bytecode(heap, facts->bytecode, offset);
		offset += size_of_bytecode(heap, first + offset);
	}
	return V8_NOWHERE;
}
