/*
 * The functions that optimised code has inlined at a place.
 *
 * For each call, V8 keeps a "translation" that says how to rebuild the interpreter's frames, and
 * makes its own stack traces from that. Elsewhere only the table of positions has an answer.
 */
#include "base/util.h"
#include "stacks/runtimes/v8/v8.h"

#define MOST_INLINED 64
#define MOST_SAFEPOINTS 16384
#define MOST_COMMANDS 65536
#define MAGLEV_SAFEPOINTS 16
#define WRAPPED_FUNCTION 8
#define WEAK_REFERENCE 2
/* In the data of optimised code: the translations; and each call's entry, which has its own. */
#define TRANSLATIONS 0
#define ENTRIES_AFTER_INLININGS 4
#define ENTRY_WORDS 3
#define ENTRY_TRANSLATION 1

struct optimised {
	const struct v8_heap *heap;
	const struct v8_release *release;
	struct v8_code found;
	uint64_t data;
	bool lines;
	v8_places *places;
};

struct command {
	uint32_t opcode, operands[2];
};

typedef VEC(struct command) command_list;

static uint64_t function_in(const struct v8_heap *heap, uint64_t reference)
{
	reference &= ~(uint64_t)WEAK_REFERENCE;
	return v8_type(heap, reference) == heap->layout->shared_type ?
		       reference :
		       v8_field(heap, reference, WRAPPED_FUNCTION);
}

static uint64_t literal_function(const struct optimised *code, uint32_t index)
{
	uint64_t literals = v8_element(code->heap, code->data, code->release->literals);

	return function_in(code->heap, v8_element(code->heap, literals, index));
}

/*
 * The number of the call that returns to `offset`, plus one; or 0. It is in the table of
 * safepoints, after the instructions. Once V8 has given the code up, the call returns to a
 * trampoline instead.
 */
static uint64_t find_call(const struct optimised *code, uint64_t offset)
{
	struct remote *remote = code->heap->remote;
	bool is_maglev = code->found.kind == code->heap->own->baseline_kind + 1U;
	uint64_t header = code->found.end + code->release->safepoint_count;
	uint32_t count = remote_int(remote, header), widths = remote_int(remote, header + 4);
	unsigned int pc = widths >> 4 & 7, number = widths >> 7 & 7, registers = widths >> 1 & 7;
	uint64_t entry = is_maglev ? code->found.end + MAGLEV_SAFEPOINTS : header + 8;

	for (uint32_t i = 0; widths & 1 && i < MIN(count, MOST_SAFEPOINTS); i++) {
		if (remote_number(remote, entry, pc) == offset ||
		    remote_number(remote, entry + pc + number, pc) == offset + 1)
			return remote_number(remote, entry + pc, number);
		entry += 2 * pc + number + is_maglev + registers;
	}
	return 0;
}

static bool is_among(const uint8_t opcodes[2], uint32_t opcode)
{
	return opcode == opcodes[0] || opcode == opcodes[1];
}

/* The last opcode repeats commands of the basis. Those beyond it are the same, with their count. */
static uint64_t take_command(const struct v8_release *release, struct v8_stream *stream,
			     struct command *command)
{
	uint32_t known = strlen(release->operands);

	*command = (struct command){ .opcode = release->repeats ?
						       remote_byte(stream->remote, stream->at++) :
						       v8_take_number(stream) >> 1 };
	if (command->opcode >= known)
		return MAX(command->opcode - known, 1);
	for (int i = 0; i < release->operands[command->opcode] - '0'; i++) {
		uint32_t operand = v8_take_number(stream);

		if (i < 2)
			command->operands[i] = operand;
	}
	return release->repeats && command->opcode == known - 1 ? MAX(command->operands[0], 1) : 0;
}

/* A translation runs up to the next. Its first operand may lead back to one that is its basis. */
static void read_translation(const struct v8_release *release, struct v8_stream stream,
			     bool may_repeat, command_list *commands)
{
	struct v8_stream earlier = stream;
	command_list basis = {};
	struct command command;

	take_command(release, &stream, &command);
	stream.remote->failed |= !is_among(release->beginnings, command.opcode);
	earlier.at -= command.operands[0];
	if (may_repeat && command.operands[0])
		read_translation(release, earlier, false, &basis);
	while (stream.at < stream.end && !stream.remote->failed) {
		uint64_t repeats = take_command(release, &stream, &command);

		if (is_among(release->beginnings, command.opcode))
			break;
		if (!repeats)
			vec_push(commands, command);
		for (; repeats && commands->len < basis.len; repeats--)
			vec_push(commands, basis.at[commands->len]);
		stream.remote->failed |= repeats || commands->len > MOST_COMMANDS;
	}
	vec_free(&basis);
}

/* Frames come from the outermost on. Their operands have a sign in their lowest bit. */
static void add_translated(const struct optimised *code, uint64_t call)
{
	const struct v8_heap *heap = code->heap;
	uint64_t entry = code->release->inlinings + ENTRIES_AFTER_INLININGS + ENTRY_WORDS * call;
	struct v8_stream stream = v8_open_bytes(heap, v8_element(heap, code->data, TRANSLATIONS));
	command_list commands = {};

	stream.at += v8_integer(v8_element(heap, code->data, entry + ENTRY_TRANSLATION));
	read_translation(code->release, stream, code->release->repeats, &commands);
	for (size_t left = commands.len; left && code->places->len <= MOST_INLINED; left--) {
		const struct command *command = &commands.at[left - 1];
		struct v8_place place = { 0, V8_NOWHERE };

		if (!is_among(code->release->frames, command->opcode))
			continue;
		place.shared = literal_function(code, command->operands[1] >> 1);
		if (code->lines && !(command->operands[0] & 1))
			place.position =
				v8_position_in_bytecode(heap, v8_bytecode_of(heap, place.shared),
							command->operands[0] >> 1);
		vec_push(code->places, place);
	}
	vec_free(&commands);
}

/* Each inlining has the position of its call, and the index of its function among the literals. */
static void add_positioned(const struct optimised *code, uint64_t offset, uint64_t shared)
{
	const struct v8_heap *heap = code->heap;
	uint64_t inlinings = v8_element(heap, code->data, code->release->inlinings);
	uint64_t position = v8_position_at(heap, code->found.positions, offset);

	while (v8_inlining(position) && code->places->len <= MOST_INLINED) {
		uint64_t index = 2ULL * (v8_inlining(position) - 1);
		int32_t literal = (int32_t)v8_element(heap, inlinings, index + 1);

		vec_push(code->places,
			 (struct v8_place){ literal < 0 ? shared : literal_function(code, literal),
					    v8_script_position(position) });
		position = v8_element(heap, inlinings, index);
	}
	vec_push(code->places, (struct v8_place){ shared, v8_script_position(position) });
}

bool v8_add_optimised(const struct v8_heap *heap, struct v8_code found,
		      const struct v8_facts *facts, bool lines, v8_places *places)
{
	const struct v8_release *release = heap->own->release;
	const struct optimised code = { heap,  release,
					found, v8_field(heap, found.code, release->code_data),
					lines, places };
	uint64_t offset = facts->pc - found.start;
	uint64_t call = facts->has_returned ? find_call(&code, offset + 1) : 0;

	if (function_in(heap, v8_element(heap, code.data, release->own_function)) != facts->shared)
		return false;
	if (call)
		add_translated(&code, call - 1);
	else
		add_positioned(&code, offset, facts->shared);
	return !heap->remote->failed && places->len && places->len <= MOST_INLINED &&
	       places->at[places->len - 1].shared == facts->shared;
}
