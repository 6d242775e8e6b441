/* What a history has to say to a question, as a report that needs the history no longer. */
#pragma once

#include "agent/history/question.h"
#include "model/stall_tally.h"
#include "saved/saved.h"

struct answer {
	struct report report;
	struct pool pool;
	struct saved saved; /* it has the profile, and as `earlier` its base */
	struct causes causes;
	json_t *stalls; /* NULL for the other views */
	struct stall_tally tally;
	uint64_t min_stall_ns;
	size_t top;
};

/* With `navigable`, a page gets the time axis and the filters. Tells why it fails. */
int history_answer(struct dictionary *dictionary, const struct question *question, bool navigable,
		   struct answer **result);
/* Takes NULL. */
void answer_free(struct answer *answer);

/* Calls `write` with the report, once the stalls that come before it are in `output`. */
int answer_write(struct answer *answer, struct output *output,
		 int (*write)(struct output *output, const struct report *report));
