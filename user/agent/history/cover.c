#include "agent/history/cover.h"

/* Steps end a moment after the round times that people ask for. Such an overlap does not count. */
#define SLACK_NS (250 * NS_PER_MS)
#define SLACK_ONE_IN 20

struct time_span history_span(struct db *db)
{
	struct time_span span = {};

	db_each_row(row, db, "SELECT min(from_ns), max(to_ns) FROM runs")
		span = (struct time_span){ db_number(row, 0), db_number(row, 1) };
	return span;
}

static uint64_t slack_between(struct time_span a, struct time_span b)
{
	return MIN(MIN(span_length(a), span_length(b)) / SLACK_ONE_IN, SLACK_NS);
}

static void descend(struct db *db, const struct history_step *parent, struct time_span range,
		    uint64_t longest_ns, step_list *cover)
{
	step_list steps = steps_below(db, parent, range);

	vec_each(step, &steps) {
		uint64_t length = span_length(step->span), slack = slack_between(step->span, range);
		uint64_t inside = span_length((struct time_span){ MAX(step->span.from, range.from),
								  MIN(step->span.to, range.to) });

		if (inside <= slack)
			continue;
		if (step->has_children && (length > inside + slack || length > longest_ns))
			descend(db, step, range, longest_ns, cover);
		else
			vec_push(cover, *step);
	}
	vec_free(&steps);
}

step_list cover_range(struct db *db, struct time_span range, uint64_t longest_ns)
{
	step_list cover = {};

	descend(db, NULL, range, longest_ns, &cover);
	return cover;
}

struct time_span span_of_steps(const step_list *steps)
{
	struct time_span span = steps->at[0].span;

	vec_each(step, steps)
		span = (struct time_span){ MIN(span.from, step->span.from),
					   MAX(span.to, step->span.to) };
	return span;
}

span_list gaps_in(struct db *db, struct time_span range)
{
	uint64_t reached = range.from;
	span_list gaps = {};

	db_each_row(
		row, db,
		"SELECT from_ns, to_ns FROM runs WHERE to_ns > ? AND from_ns < ? ORDER BY from_ns",
		DB_NUMBER(range.from), DB_NUMBER(range.to)) {
		if (db_number(row, 0) > reached)
			vec_push(&gaps, (struct time_span){ reached, db_number(row, 0) });
		reached = MAX(reached, db_number(row, 1));
	}
	if (reached < range.to)
		vec_push(&gaps, (struct time_span){ reached, range.to });
	return gaps;
}
