#include "unwind/replay.h"

#include "base/util.h"

struct stack_memory {
	struct unwind_cursor cursor;
	struct stack_copy *copy;
	const struct replay_source *source;
};

void stack_copy_add(struct stack_copy *copy, uint64_t address, const void *bytes, size_t size)
{
	vec_push(&copy->pieces, (struct stack_piece){ address, size, xmemdup(bytes, size) });
}

void stack_copy_free(struct stack_copy *copy)
{
	vec_each(piece, &copy->pieces)
		free(piece->bytes);
	vec_free(&copy->pieces);
	vec_free(&copy->frames);
	vec_free(&copy->mappings);
}

static bool copied_word(const struct stack_copy *copy, uint64_t address, __u64 *word)
{
	vec_each(piece, &copy->pieces) {
		uint64_t at = address - piece->address;

		if (at < piece->size && piece->size - at >= sizeof(*word)) {
			memcpy(word, piece->bytes + at, sizeof(*word));
			return true;
		}
	}
	return false;
}

static __u64 stack_word(struct stack_memory *memory, __u64 address)
{
	bool aligned = address % sizeof(__u64) == 0;
	__u64 word = 0;

	if (aligned && !copied_word(memory->copy, address, &word) && memory->source->fetch)
		memory->source->fetch(memory->source->context, memory->copy, address);
	if (!aligned || !copied_word(memory->copy, address, &word))
		memory->cursor.unreadable = true;
	return word;
}

#include "abi/step.h"

static int locate(const void *key, const void *element)
{
	const struct mapping *mapping = element;
	uint64_t address = *(const uint64_t *)key;

	return address < mapping->start ? -1 : address - mapping->start >= mapping->size;
}

static enum walk_end replay_frame(struct stack_memory *memory)
{
	struct stack_copy *copy = memory->copy;
	uint64_t address = cursor_address(&memory->cursor);
	const struct mapping *mapping = NULL;
	struct unwind_rule rule;
	struct frame frame;

	if (copy->mappings.len)
		mapping = bsearch(&address, copy->mappings.at, copy->mappings.len, sizeof(*mapping),
				  locate);
	if (!mapping)
		return WALK_ASTRAY;
	frame = frame_in(mapping, address);
	rule = memory->source->rule(memory->source->context, mapping, frame.offset);
	vec_push(&copy->frames, frame_for(&rule, frame));
	return unwind_step(memory, &rule);
}

enum walk_end replay(struct stack_copy *copy, const struct replay_source *source)
{
	struct stack_memory memory = { copy->cursor, copy, source };
	enum walk_end end = WALK_ON;

	if (arch_is_32_bit(copy->cursor.registers))
		return WALK_32_BIT;
	while (end == WALK_ON && copy->frames.len < MAX_USER_FRAMES)
		end = replay_frame(&memory);
	return end == WALK_ON ? WALK_TOO_DEEP : end;
}
