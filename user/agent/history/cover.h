/* Which steps answer for a range of time, and what of it was never recorded. */
#pragma once

#include "agent/history/facts.h"

typedef VEC(struct time_span) span_list;

/* From the start of the history to its end; empty if it has nothing. */
struct time_span history_span(struct db *db);

/*
 * As few steps as cover `range` closely, each moment once, in the order of time. Steps that are
 * longer than `longest_ns` give way to their children, if those are left. The caller frees the
 * list.
 */
step_list cover_range(struct db *db, struct time_span range, uint64_t longest_ns);
/* From the start of the first to the end of the last. `steps` is not empty. */
struct time_span span_of_steps(const step_list *steps);
/* The parts of `range` in which no agent recorded. The caller frees the list. */
span_list gaps_in(struct db *db, struct time_span range);
