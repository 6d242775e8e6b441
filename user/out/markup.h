/* What the writers of HTML and SVG share. */
#pragma once

#include <stdio.h>

/* Defines `symbol` as the text of a file in page/. out.mk names the objects that use this. */
#define EMBED(symbol, file) \
	extern const char(symbol)[]; \
	__asm__(".pushsection .rodata\n" #symbol ": .incbin \"user/out/page/" file "\"\n" \
		".byte 0\n.popsection")

/* Writes untrusted text as the content of an element, cut to `columns`. Not for an attribute. */
void markup_write(FILE *out, const char *text, size_t columns);
/* Writes a whole element around the text. `attributes` are trusted, and may be empty. */
void markup_element(FILE *out, const char *tag, const char *attributes, const char *text);
