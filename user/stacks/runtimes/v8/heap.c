/* V8's objects, its strings, and the lines of its scripts. */
#include "base/cleanup.h"
#include "base/util.h"
#include "stacks/runtimes/v8/v8.h"

#define LONGEST_NAME 512
#define LONGEST_SOURCE (12U << 20)
#define DEEPEST_ROPE 32

#define ARRAY_ELEMENTS 16
#define STRING_LENGTH 12
#define STRING_DATA 16 /* the characters, or the string that has them */
#define STRING_MORE 24 /* a rope's second half, a slice's start, or external characters */
#define SCRIPT_SOURCE 8
#define SCRIPT_FIRST_LINE 24

/* The instance type of a string. */
enum {
	STRING_FLAT,
	STRING_ROPE,
	STRING_EXTERNAL,
	STRING_SLICE,
	STRING_THIN = 5,
	STRING_FORM = 7,
	STRING_NARROW = 8,
	STRING_UNCACHED = 16,
	FIRST_OTHER_TYPE = 128,
};

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	return remote_word(heap->remote, object - 1 + offset);
}

uint64_t v8_element(const struct v8_heap *heap, uint64_t array, uint64_t index)
{
	return v8_field(heap, array, ARRAY_ELEMENTS + 8 * index);
}

/* An object begins with its map, which is itself an object. */
uint32_t v8_type(const struct v8_heap *heap, uint64_t object)
{
	bool had_failed = heap->remote->failed;
	uint64_t map = object % 8 == 1 ? v8_field(heap, object, 0) : 0;
	uint64_t meta = map % 8 == 1 ? v8_field(heap, map, 0) : 0;
	uint32_t type = V8_NO_TYPE;

	if (meta % 8 == 1 &&
	    remote_short(heap->remote, meta - 1 + V8_INSTANCE_TYPE) == heap->own->map_type)
		type = remote_short(heap->remote, map - 1 + V8_INSTANCE_TYPE);
	heap->remote->failed = had_failed;
	return type;
}

static uint32_t length_of(const struct v8_heap *heap, uint64_t string)
{
	return remote_int(heap->remote, string - 1 + STRING_LENGTH);
}

static bool read_flat(const struct v8_heap *heap, uint64_t data, bool is_narrow, uint32_t from,
		      uint32_t count, uint16_t *to)
{
	uint8_t *bytes = (uint8_t *)to;

	if (!is_narrow)
		return remote_read(heap->remote, data + 2ULL * from, to, 2ULL * count);
	if (!remote_read(heap->remote, data + from, bytes, count))
		return false;
	while (count--)
		to[count] = bytes[count];
	return true;
}

static bool read_characters(const struct v8_heap *heap, uint64_t string, uint32_t from,
			    uint32_t count, uint16_t *to, unsigned int depth)
{
	uint32_t type = v8_type(heap, string), head;
	uint64_t first, more;

	if (!count || type >= FIRST_OTHER_TYPE || depth > DEEPEST_ROPE)
		return !count;
	if ((type & STRING_FORM) == STRING_FLAT)
		return read_flat(heap, string - 1 + STRING_DATA, type & STRING_NARROW, from, count,
				 to);
	first = v8_field(heap, string, STRING_DATA);
	if ((type & STRING_FORM) == STRING_THIN)
		return read_characters(heap, first, from, count, to, depth + 1);
	more = v8_field(heap, string, STRING_MORE);
	switch (type & STRING_FORM) {
	case STRING_EXTERNAL:
		return !(type & STRING_UNCACHED) &&
		       read_flat(heap, more, type & STRING_NARROW, from, count, to);
	case STRING_SLICE:
		return read_characters(heap, first, from + v8_integer(more), count, to, depth + 1);
	case STRING_ROPE:
		head = MIN(length_of(heap, first) - MIN(length_of(heap, first), from), count);
		return read_characters(heap, first, from, head, to, depth + 1) &&
		       read_characters(heap, more, from + head - length_of(heap, first),
				       count - head, to + head, depth + 1);
	default:
		return false;
	}
}

char *v8_text(const struct v8_heap *heap, uint64_t string)
{
	uint16_t characters[LONGEST_NAME];
	uint32_t count, type = v8_type(heap, string);

	/* It points to no object, as the collector has moved it. That is not the lack of a name. */
	heap->remote->failed |= type == V8_NO_TYPE && string % 8 == 1;
	if (type >= FIRST_OTHER_TYPE)
		return NULL;
	count = MIN(length_of(heap, string), LONGEST_NAME);
	if (read_characters(heap, string, 0, count, characters, 0))
		return text_of_characters(characters, count, sizeof(*characters));
	heap->remote->failed = true;
	return NULL;
}

/* V8 works these out only when it needs them itself, so they are taken from the source. */
static bool find_line_ends(const struct v8_heap *heap, uint64_t source, struct v8_lines *lines)
{
	uint32_t count = v8_type(heap, source) < FIRST_OTHER_TYPE ? length_of(heap, source) : 0;
	autofree uint16_t *text = NULL;

	lines->ends.len = 0;
	if (!count || count > LONGEST_SOURCE)
		return false;
	text = xcalloc(count + 1, sizeof(*text));
	if (!read_characters(heap, source, 0, count, text, 0))
		return false;
	for (uint32_t i = 0; i < count; i++)
		if (text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n') ||
		    text[i] == 0x2028 || text[i] == 0x2029)
			vec_push(&lines->ends, i);
	vec_push(&lines->ends, count);
	return true;
}

uint32_t v8_line(const struct v8_heap *heap, uint64_t script, uint32_t position)
{
	uint64_t source = v8_field(heap, script, SCRIPT_SOURCE);
	uint64_t key = mix(mix(mix(0, heap->remote->witness.pid), script),
			   v8_field(heap, script, V8_SCRIPT_ID));
	struct v8_lines *lines = &heap->own->scripts[key % V8_SCRIPTS_KEPT];
	bool had_failed = heap->remote->failed;
	size_t line = 0;

	if (lines->key != key)
		lines->key = find_line_ends(heap, source, lines) ? key : 0;
	heap->remote->failed = had_failed;
	while (line < lines->ends.len && lines->ends.at[line] < position)
		line++;
	if (line == lines->ends.len)
		return 0;
	return line + 1 + v8_integer(v8_field(heap, script, SCRIPT_FIRST_LINE));
}
