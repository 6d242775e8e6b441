/* All that a command has to say about one stretch of time, in no particular format. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"
#include "model/profile.h"
#include "model/table.h"

#define MAX_LOSS_KINDS 256 /* in a file that is read back */

struct loss_kind {
	const char *name; /* the key in "losses" */
	const char *advice; /* "what it means; what to do" */
};

struct loss {
	const struct loss_kind *kind;
	uint64_t count;
	double share; /* of the whole answer that it touches; negative if that is not known */
};

/* When, where and of what a report was made. What is not known is 0 or NULL. */
struct provenance {
	int64_t unix_offset_ns; /* added to the report's times, it gives Unix time */
	const char *host, *target; /* borrowed */
};

struct report {
	const char *command;
	uint64_t start_ns, end_ns;
	struct provenance provenance;
	bool last; /* no other follows */
	bool fault; /* something was found that --strict fails on */
	bool lists_zeros; /* `losses` also gets the kinds that did not occur */
	VEC(struct loss) losses;
	const struct profile *profile; /* borrowed; NULL without one */
	const struct causes *causes; /* likewise */
	const struct stall_log *stalls; /* likewise */
	const struct row_source *row_source; /* borrowed; the rows of JSON and folded, if set */
	VEC(struct table *) tables;
	VEC(char *) remarks; /* sentences that close the text form */
	json_t *navigator; /* may be NULL; a page then gets the means to move through a history */
	json_t *fields; /* further members of the JSON form's object */
};

/* Of a report that is made on this machine, now. */
struct provenance provenance_here(const char *target);

void report_init(struct report *report, const char *command, uint64_t start_ns, uint64_t end_ns);
void report_free(struct report *report);

/* The Unix time, in nanoseconds, at which it starts; 0 if that is not known. */
uint64_t report_start_time(const struct report *report);
/*
 * "2026-03-01 14:02:07.250 +0100 to 14:02:12.250, on web1: pid 12 (redis)", in local time and not
 * yet escaped. NULL if none of this is known. The caller frees it.
 */
char *report_heading(const struct report *report);

/* `kind` must outlive the report. A count of zero is no loss. */
void report_add_loss(struct report *report, const struct loss_kind *kind, uint64_t count);
uint64_t report_loss_count(const struct report *report, const struct loss_kind *kind);
/* Says how much of the answer a loss touches, if the report has it. */
void report_weigh_loss(struct report *report, const struct loss_kind *kind, uint64_t part,
		       uint64_t whole);
/* Whether a loss is known to be too small to change the answer. */
bool loss_is_slight(const struct loss *loss);
struct table *report_add_table(struct report *report, const char *key, const char *title,
			       const struct column *columns);
/* Takes over `sentence`. */
void report_add_remark(struct report *report, char *sentence);
/* The same, before all others. */
void report_open_with(struct report *report, char *sentence);
