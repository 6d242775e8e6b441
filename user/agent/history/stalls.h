/* Stalls in a history. Each is kept whole, as the compressed JSON that `stalls` prints of it. */
#pragma once

#include "agent/history/question.h"
#include "agent/history/rebuild.h"
#include "model/stall_tally.h"

/* Of a range, so many of the longest are listed. The summary counts them all. */
#define STALLS_LISTED 200

bool stored_stall_exists(struct db *db, uint64_t trace, uint64_t id);
/* It takes the place of an earlier one with the same `trace` and id. */
void stored_stall_write(struct dictionary *dictionary, uint64_t trace, const char *json);

struct stall_mark {
	int64_t row;
	struct time_span span;
};

typedef VEC(struct stall_mark) mark_list;

/* Those that match and reach into `range`, longest first. The caller frees the list. */
mark_list stored_stalls_find(struct dictionary *dictionary, const struct question *question,
			     struct time_span range);
/* The caller frees it. */
char *stored_stall_sentence(struct db *db, const struct stall_mark *mark);

/*
 * Counts all in `tally`, and returns the longest as a list in the order of time, with their times
 * on the report's clock. The caller frees it. Only so many, `detailed`, have causes and lanes.
 */
json_t *stored_stalls_read(struct rebuilder *rebuilder, const mark_list *marks,
			   struct stall_tally *tally, size_t *detailed);
