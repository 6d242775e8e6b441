/* A window of fixed size that slides over a file or a pipe. */
#pragma once

#include <sys/types.h>

#include "perf/data/cursor.h"

#define INPUT_WINDOW ((size_t)256 << 10)

struct input {
	const char *name; /* for messages */
	int fd;
	bool seekable;
	uint64_t size; /* if seekable */
	uint64_t offset; /* of the window's first unread byte */
	uint8_t *window;
	size_t start, end;
};

/* "-" is stdin. Like all here that fail, it says why. */
int input_open(struct input *input, const char *path);
void input_close(struct input *input);

/* Copies a pipe into a scratch file. Nothing may have been skipped yet. */
int input_make_seekable(struct input *input);

/* Shows at least `want` bytes, up to INPUT_WINDOW; fewer only at the end. */
int input_peek(struct input *input, size_t want, struct cursor *bytes);
/* Returns 0, 1 if the input ends sooner, or an error. */
int input_skip(struct input *input, uint64_t size);
void input_seek(struct input *input, uint64_t offset);

/* A file without a name in $TMPDIR, or failing that in memory. */
int scratch_open(void);
int scratch_write(int fd, const void *data, size_t size);
