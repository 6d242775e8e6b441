#include "saved/frames.h"

#include "base/cleanup.h"
#include "base/util.h"

/* Whether printf() would write a number so. Any other spelling stays part of the name. */
static bool is_plain_number(const char *at, size_t length, const char *digits, size_t max_length)
{
	return length && length <= max_length && strspn(at, digits) == length &&
	       (at[0] != '0' || length == 1);
}

/* Cuts "+0xOFFSET" off the text, if it ends so. */
static bool take_offset(char *text, struct stack_frame *frame)
{
	char *plus = strrchr(text, '+');
	const char *number = plus ? after_prefix(plus, "+0x") : NULL;

	if (!number || !is_plain_number(number, strlen(number), "0123456789abcdef", 16))
		return false;
	frame->kind = FRAME_UNNAMED;
	frame->place.offset = strtoull(number, NULL, 16);
	*plus = 0;
	return true;
}

/* Cuts " (SOURCE:LINE)" off the text, if it ends so. */
static bool take_line(char *text, struct stack_frame *frame)
{
	char *colon = strrchr(text, ':'), *opening = NULL;

	if (!colon || !has_suffix(colon, ")") ||
	    !is_plain_number(colon + 1, strlen(colon) - 2, "0123456789", 9))
		return false;
	for (char *at = text; (at = strstr(at, " (")) && at < colon; at++)
		opening = at;
	if (!opening)
		return false;
	frame->line = strtoul(colon + 1, NULL, 10);
	frame->source = opening + 2;
	*opening = *colon = 0;
	return true;
}

static enum frame_kind kind_of_mark(const char *text)
{
	enum frame_kind kind = FRAME_TRUNCATED;

	while (kind < FRAME_FOREIGN && !streq(text, frame_mark_name(kind)))
		kind++;
	return kind;
}

/* In the kernel, what other tools write before an offset is a function, not a file. */
const struct stack_frame *frame_parse(struct pool *pool, const char *text, bool kernel)
{
	autofree char *name = xstrdup(text);
	struct stack_frame frame = { .name = name, .kind = kernel ? FRAME_KERNEL : FRAME_NATIVE };

	if (text[0] == '[' && has_suffix(text, "]"))
		frame.kind = kind_of_mark(text);
	else if (!take_line(name, &frame) && !kernel)
		take_offset(name, &frame);
	return frame_intern(pool, frame);
}

const struct stack *stack_parse(struct pool *pool, const char *const *texts, size_t depth,
				bool kernel)
{
	autofree const struct stack_frame **frames = xcalloc(depth + 1, sizeof(*frames));

	for (size_t i = 0; i < depth; i++)
		frames[i] = frame_parse(pool, texts[i], kernel);
	return stack_intern(pool, frames, depth);
}
