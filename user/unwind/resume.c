#include "unwind/resume.h"

#include "base/util.h"

#define CODE_PAGE 4096

struct stack_memory {
	struct unwind_cursor cursor;
	struct stack_copy *copy;
	const struct resume_source *source;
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

bool stack_copy_word(struct stack_copy *copy, const struct resume_source *source, uint64_t address,
		     __u64 *word)
{
	*word = 0;
	if (address % sizeof(*word))
		return false;
	if (!copied_word(copy, address, word) && source->fetch)
		source->fetch(source->context, copy, address);
	return copied_word(copy, address, word);
}

static __u64 stack_word(struct stack_memory *memory, __u64 address)
{
	__u64 word;

	if (!stack_copy_word(memory->copy, memory->source, address, &word))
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

/* The page of code that was read last. */
struct code_reader {
	const struct resume_source *source;
	const struct mapping *mapping;
	uint64_t start;
	bool is_read;
	uint8_t page[CODE_PAGE];
};

static bool code_word(struct code_reader *reader, uint64_t address, __u64 *word)
{
	const struct resume_source *source = reader->source;
	uint8_t *bytes = (uint8_t *)word;

	for (uint64_t at = address; at - address < sizeof(*word); at++) {
		if (!reader->is_read || at - reader->start >= CODE_PAGE) {
			reader->start = at - at % CODE_PAGE;
			reader->is_read = source->code && !locate(&at, reader->mapping) &&
					  source->code(source->context, reader->mapping,
						       reader->start, reader->page, CODE_PAGE);
		}
		if (!reader->is_read)
			return false;
		*bytes++ = reader->page[at - reader->start];
	}
	return true;
}

/* The same search as in bpf/unwind/signs.h. */
static enum frame_sign find_sign(struct code_reader *reader, uint64_t pc)
{
	uint64_t start = reader->mapping->start;
	enum frame_sign sign;
	__u64 after, word;

	if (!code_word(reader, pc, &after))
		return SIGN_OMITS;
	sign = arch_sign_at_pc(after);
	for (uint64_t at = pc; !sign && at > start && pc - at < SIGN_REACH;) {
		at -= MIN(at - start, sizeof(word));
		if (!code_word(reader, at + sizeof(word), &after) || !code_word(reader, at, &word))
			break;
		sign = arch_last_sign(word, after);
	}
	return sign;
}

/* Code that cannot be read speaks against nothing. */
static bool may_follow_call(struct code_reader *reader, uint64_t pc)
{
	__u64 before;

	return !code_word(reader, pc - sizeof(before), &before) || arch_ends_in_call(before);
}

static enum walk_end look_up(struct stack_memory *memory, struct frame *frame,
			     struct unwind_rule *rule)
{
	const struct unwind_cursor *cursor = &memory->cursor;
	const struct stack_copy *copy = memory->copy;
	struct code_reader reader = { .source = memory->source };
	uint64_t address = cursor_address(cursor);

	if (copy->mappings.len)
		reader.mapping = bsearch(&address, copy->mappings.at, copy->mappings.len,
					 sizeof(*reader.mapping), locate);
	if (!reader.mapping) {
		*frame = (struct frame){ IMAGE_NOWHERE, address };
		return outside_code(cursor, rule);
	}
	*frame = frame_in(reader.mapping, address);
	*rule = memory->source->rule(memory->source->context, reader.mapping, frame->offset);
	if (memory->source->script &&
	    memory->source->script(memory->source->context, &memory->cursor, frame, rule))
		return WALK_ON;
	if (must_follow_call(cursor, rule) && !may_follow_call(&reader, cursor->pc))
		return WALK_ASTRAY;
	if (rule->kind == RULE_FRAME_POINTER)
		*rule = rule_by_sign(find_sign(&reader, cursor->pc));
	return WALK_ON;
}

static enum walk_end resume_frame(struct stack_memory *memory)
{
	struct stack_copy *copy = memory->copy;
	struct unwind_rule rule;
	struct frame frame;
	enum walk_end end;

	undo_return_probe(&memory->cursor);
	end = look_up(memory, &frame, &rule);
	if (end != WALK_ON)
		return end;
	if (memory->cursor.doubt == DOUBT_GAP) {
		vec_push(&copy->frames, (struct frame){ IMAGE_GAP, 0 });
		memory->cursor.has_gaps = true;
	}
	if (copy->frames.len >= MAX_USER_FRAMES)
		return WALK_TOO_DEEP;
	if (frame.image != IMAGE_HIDDEN)
		vec_push(&copy->frames, frame_for(&rule, frame));
	return unwind_step(memory, &rule);
}

enum walk_end resume_walk(struct stack_copy *copy, const struct resume_source *source)
{
	struct stack_memory memory = { copy->cursor, copy, source };
	enum walk_end end = WALK_ON;

	if (arch_is_32_bit(copy->cursor.registers))
		return WALK_32_BIT;
	for (int steps = 0;
	     steps < MAX_USER_FRAMES && end == WALK_ON && copy->frames.len < MAX_USER_FRAMES;
	     steps++)
		end = resume_frame(&memory);
	return end == WALK_ON ? WALK_TOO_DEEP : end_of_walk(&memory.cursor, end);
}
