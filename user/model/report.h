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
};

struct report {
	const char *command;
	uint64_t start_ns, end_ns;
	bool last; /* no other follows */
	bool fault; /* something was found that --strict fails on */
	bool lists_zeros; /* `losses` also gets the kinds that did not occur */
	VEC(struct loss) losses;
	const struct profile *profile; /* borrowed; NULL without one */
	const struct causes *causes; /* likewise */
	const struct row_source *row_source; /* borrowed; the rows of JSON and folded, if set */
	VEC(struct table *) tables;
	VEC(char *) remarks; /* sentences that close the text form */
	json_t *fields; /* further members of the JSON form's object */
};

void report_init(struct report *report, const char *command, uint64_t start_ns, uint64_t end_ns);
void report_free(struct report *report);

/* `kind` must outlive the report. A count of zero is no loss. */
void report_add_loss(struct report *report, const struct loss_kind *kind, uint64_t count);
struct table *report_add_table(struct report *report, const char *key, const char *title,
			       const struct column *columns);
/* Takes over `sentence`. */
void report_add_remark(struct report *report, char *sentence);
