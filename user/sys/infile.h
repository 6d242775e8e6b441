/* A saved text file as people keep it: plain or in gzip, in UTF-8 or UTF-16, or on stdin. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/log.h"

#define UTF8_BOM "\xef\xbb\xbf"

struct infile {
	const char *name; /* for messages */
	const char *remedy; /* ends a message that has no remedy of its own */
	char *text; /* what has been read and not yet dropped: UTF-8, and ended by its only NUL */
	size_t size;
	struct infile_state *state;
};

/* Of a file of JSON: the text of one object, which lasts until the next call. */
struct json_piece {
	const char *text;
	size_t size;
	size_t line; /* on which it starts */
};

/* "-" is stdin. The file must be closed even if this fails. */
int infile_open(struct infile *file, const char *path, const char *remedy);
void infile_close(struct infile *file);

/* Reads the whole of a file of up to 1 GiB into `text`, and keeps it there. */
int infile_read_all(struct infile *file);
/* After infile_read_all(): the next object is the first again. */
void infile_rewind(struct infile *file);

/*
 * Finds the next object, be it on one line, on many, or in a list, as `jq -s` makes. Returns 1, or
 * 0 at the end, or an error. An object that is cut short or longer than `max` comes as far as it
 * was read, for the caller's parser to say what is wrong with it.
 */
int infile_next_object(struct infile *file, size_t max, struct json_piece *piece);

/* Says "FILE, line N: " and the rest, and returns -EINVAL. */
int infile_error(const struct infile *file, size_t line, const char *format, ...) PRINTF(3, 4);
