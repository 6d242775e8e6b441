/*
 * Names from traced programs are arbitrary bytes. Whatever a format cannot carry becomes \xNN.
 * A backslash that could be read as the start of such an escape is escaped too, so two different
 * names never look the same.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum escape_for {
	/* Only invalid UTF-8: for formats whose writer quotes the rest, such as JSON. */
	ESCAPE_UTF8,
	/* Also control characters, and those that reorder or break a line. */
	ESCAPE_TERMINAL,
	/* The same, for text that has been through ESCAPE_UTF8: its escapes stay. */
	ESCAPE_TERMINAL_AGAIN,
	/* Also ';', and a name that is one of the folded form's separators. */
	ESCAPE_FOLDED,
};

void escape_write(FILE *out, const char *text, enum escape_for target);
bool escape_changes(const char *text, enum escape_for target);
char *escape(const char *text, enum escape_for target); /* the caller frees it; NULL gives NULL */
