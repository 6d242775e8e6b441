#include "base/escape.h"

#include "base/alloc.h"
#include "base/util.h"

/* The length of the well-formed UTF-8 sequence at `at`, or 0. */
static size_t decode(const unsigned char *at, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;

	*code = at[0];
	if (at[0] < 0x80)
		return 1;
	if (at[0] < 0xc0 || at[0] > 0xf4)
		return 0;
	*code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (at[i] & 0x3f);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

static bool disturbs_terminal(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
	       code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

/* What most names consist of, and every target takes as it is. */
static size_t harmless_length(const char *at)
{
	size_t length = 0;

	while (at[length] >= ' ' && at[length] <= '~' && at[length] != '\\' && at[length] != ';')
		length++;
	return length;
}

/* How many bytes from `at` on may stand as they are: at least a character's, or none. */
static size_t plain_length(const char *text, const char *at, enum escape_for target)
{
	uint32_t code;
	size_t length;

	if (target == ESCAPE_FOLDED && at == text && (streq(text, "--") || streq(text, "-")))
		return 0;
	length = harmless_length(at);
	if (length)
		return length;
	length = decode((const unsigned char *)at, &code);
	if (code == '\\' && at[1] == 'x' && target != ESCAPE_TERMINAL_AGAIN)
		return 0;
	if (target >= ESCAPE_TERMINAL && disturbs_terminal(code))
		return 0;
	return target == ESCAPE_FOLDED && code == ';' ? 0 : length;
}

void escape_write(FILE *out, const char *text, enum escape_for target)
{
	const char *at = text;

	while (*at) {
		const char *plain = at;

		for (size_t length; *at && (length = plain_length(text, at, target));)
			at += length;
		fwrite(plain, 1, at - plain, out);
		if (*at)
			fprintf(out, "\\x%02x", (unsigned char)*at++);
	}
}

bool escape_changes(const char *text, enum escape_for target)
{
	const char *at = text;

	for (size_t length; *at && (length = plain_length(text, at, target));)
		at += length;
	return *at;
}

char *escape(const char *text, enum escape_for target)
{
	char *escaped, *to;

	if (!text)
		return NULL;
	escaped = to = xcalloc(strlen(text) + 1, 4);
	for (const char *at = text; *at;) {
		size_t length = plain_length(text, at, target);

		if (length) {
			to = mempcpy(to, at, length);
			at += length;
		} else {
			to += snprintf(to, 5, "\\x%02x", (unsigned char)*at++);
		}
	}
	return escaped;
}
