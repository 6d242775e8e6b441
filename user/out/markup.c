#include "out/markup.h"

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"

/* A character of three bytes or more may well be two wide. */
void markup_write(FILE *out, const char *text, size_t columns)
{
	autofree char *safe = escape(text, ESCAPE_TERMINAL);
	size_t needed = 0;

	for (const char *at = safe; *at; at++)
		needed += ((*at & 0xc0) != 0x80) + ((*at & 0xe0) == 0xe0);
	for (size_t at = 0, used = 0; safe[at]; at++) {
		used += ((safe[at] & 0xc0) != 0x80) + ((safe[at] & 0xe0) == 0xe0);
		if (needed > columns && used >= columns) {
			fputs("&#8230;", out);
			return;
		}
		if (strchr("<>&", safe[at])) {
			fprintf(out, "&#%d;", safe[at]);
		} else if (after_prefix(safe + at, "\uFFFE") || after_prefix(safe + at, "\uFFFF")) {
			/* XML has no way to hold these two. */
			fprintf(out, "\\xef\\xbf\\x%02x", (unsigned char)safe[at + 2]);
			at += 2;
		} else {
			fputc(safe[at], out);
		}
	}
}

void markup_element(FILE *out, const char *tag, const char *attributes, const char *text)
{
	fprintf(out, "<%s%s%s>", tag, *attributes ? " " : "", attributes);
	markup_write(out, text, SIZE_MAX);
	fprintf(out, "</%s>", tag);
}
