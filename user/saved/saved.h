/* A file of JSON reports or of folded stacks, read back. */
#pragma once

#include "base/numbering.h"
#include "model/report.h"
#include "sys/infile.h"

/* The caller sets the first four members, and leaves the others zero. */
struct saved {
	const char *path; /* "-" is stdin */
	struct pool *pool; /* takes the names and stacks */
	uint64_t unit_ns; /* of a folded file's counts */
	unsigned int counts; /* on each line of a folded file: 1, 2, or 0 if nobody has said */

	struct infile file; /* read whole */
	bool folded;
	size_t reports, events; /* lines of JSON with a schema, and without */
	struct report
		report; /* all reports added up; `profile` is NULL if their rows are no stacks */
	struct profile profile;
	struct profile earlier; /* the first of a folded file's two counts */
	struct numbering remarks; /* each is kept once */
	struct saved_word *words;
	uint64_t total_ns;
};

int saved_read(struct saved *saved);
void saved_free(struct saved *saved);

/* Lends each JSON object of the file to take(), and stops at its first error. */
typedef int (*take_object)(json_t *object, size_t line, void *context);
int saved_each_object(struct saved *saved, take_object take, void *context);

static inline bool is_report(const json_t *object)
{
	return json_object_get(object, "schema");
}
