/* An output file that appears whole or not at all, and leaves an older one alone until then. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/outlet.h"
#include "base/vec.h"

struct patch {
	off_t offset;
	char *bytes;
	size_t size;
};

struct outfile {
	FILE *stream;
	const char *name; /* for messages */
	char *path; /* where it will appear; NULL when written in place, as a pipe or device is */
	char *temporary; /* NULL while it has no name */
	/* Once it is compressed or queued, `stream` has no descriptor, and the struct must not
	 * move. */
	FILE *direct; /* what `stream` was before that; else NULL */
	char *buffer; /* of `stream` */
	struct gzFile_s *gzip;
	struct outlet *outlet;
	/* With a writer, what is written after a seek overwrites the file when it is sealed. */
	VEC(struct patch) patches;
	bool sealed;
	bool keeps_old; /* set by the caller: a file that it replaces lives on as NAME.old */
};

/* A `path` of NULL or "-" is stdout. */
int outfile_open(struct outfile *file, const char *path);
/* These two come before anything is written, and replace `stream`. */
int outfile_compress(struct outfile *file);
/* Has a thread do the writing. Returns a negative errno, and says nothing. */
int outfile_start_writer(struct outfile *file);

int outfile_descriptor(const struct outfile *file);
/* Pushes out what was written, or queues it, and reports any write that has failed. */
int outfile_flush(struct outfile *file);
/* With a writer: queues the slow part of a commit, so that the caller can watch the outlet. */
void outfile_seal(struct outfile *file);
int outfile_commit(struct outfile *file);
/* Removes what would stay behind of a file that is not committed. */
void outfile_unlink(const struct outfile *file);
/* Discards it unless it was committed. Takes a zeroed one too. */
void outfile_close(struct outfile *file);
