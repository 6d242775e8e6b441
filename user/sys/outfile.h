/* An output file that appears whole or not at all, and leaves an older one alone until then. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct outfile {
	FILE *stream;
	const char *name; /* for messages */
	char *path; /* where it will appear; NULL when written in place, as a pipe or device is */
	char *temporary; /* NULL while it has no name */
};

/* A `path` of NULL or "-" is stdout. */
int outfile_open(struct outfile *file, const char *path);
/* Pushes out what was written, and reports any write that has failed. */
int outfile_flush(struct outfile *file);
int outfile_commit(struct outfile *file);
/* Discards it unless it was committed. Takes a zeroed one too. */
void outfile_close(struct outfile *file);
