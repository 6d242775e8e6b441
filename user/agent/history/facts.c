#include "agent/history/facts.h"

#include "abi/types.h"

void amounts_add(struct amounts *to, const struct amounts *more)
{
	if (more->behind != to->behind && more->ns)
		to->behind = portion(to->behind, to->ns, to->ns + more->ns) +
			     portion(more->behind, more->ns, to->ns + more->ns);
	to->count += more->count;
	to->ns += more->ns;
	to->runq_ns += more->runq_ns;
	to->max_ns = MAX(to->max_ns, more->max_ns);
	to->ongoing_ns += more->ongoing_ns;
	to->since_ns = MIN(to->since_ns ?: more->since_ns, more->since_ns ?: to->since_ns);
	to->waiters = MAX(to->waiters, more->waiters);
}

void facts_add(struct fact **facts, struct fact_key key, const struct amounts *amounts)
{
	unsigned int hash = mix(mix(0, key.thread), key.site);
	struct fact *fact;

	HASH_FIND_BYHASHVALUE(hh, *facts, &key, sizeof(key), hash, fact);
	if (!fact) {
		fact = xnew(struct fact);
		fact->key = key;
		HASH_ADD_BYHASHVALUE(hh, *facts, key, sizeof(key), hash, fact);
	}
	amounts_add(&fact->amounts, amounts);
}

void facts_free(struct fact **facts)
{
	hash_free(*facts, free);
}

void facts_read(struct fact **facts, struct db *db, int64_t step, enum subject subject, bool last)
{
	db_each_row(
		row, db,
		"SELECT thread, site, count, ns, runq_ns, max_ns, ongoing_ns, since_ns, waiters, "
		"behind FROM facts WHERE step = ? AND subject = ?",
		DB_NUMBER(step), DB_NUMBER(subject)) {
		struct amounts amounts = { .count = db_number(row, 2),
					   .ns = db_number(row, 3),
					   .runq_ns = db_number(row, 4),
					   .max_ns = db_number(row, 5) };

		if (subject == SUBJECT_CAUSES) {
			if (!last && !amounts.ns)
				continue;
			amounts.ongoing_ns = last ? db_number(row, 6) : 0;
			amounts.since_ns = last ? db_number(row, 7) : 0;
			amounts.waiters = db_number(row, 8);
			amounts.behind = db_number(row, 9);
		}
		facts_add(facts,
			  (struct fact_key){ sqlite3_column_int64(row, 0),
					     sqlite3_column_int64(row, 1) },
			  &amounts);
	}
}

void facts_read_all(struct fact **facts, struct db *db, const step_list *steps,
		    enum subject subject)
{
	vec_each(step, steps)
		facts_read(facts, db, step->id, subject, step == &steps->at[steps->len - 1]);
}

static int by_key(const struct fact *a, const struct fact *b)
{
	return compare(a->key.thread, b->key.thread) ?: compare(a->key.site, b->key.site);
}

/* In the order of the table, so that its pages end up full. */
void facts_write(struct fact **facts, struct db *db, int64_t step, enum subject subject)
{
	HASH_SORT(*facts, by_key);
	for (const struct fact *fact = *facts; fact; fact = fact->hh.next) {
		const struct amounts *amounts = &fact->amounts;

		db_run(db, "INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		       DB_NUMBER(step), DB_NUMBER(subject), DB_NUMBER(fact->key.thread),
		       DB_NUMBER(fact->key.site), DB_NUMBER(amounts->count), DB_NUMBER(amounts->ns),
		       DB_NUMBER(amounts->runq_ns), DB_NUMBER(amounts->max_ns),
		       DB_NUMBER(amounts->ongoing_ns), DB_NUMBER(amounts->since_ns),
		       DB_NUMBER(amounts->waiters), DB_NUMBER(amounts->behind));
	}
}

int64_t step_create(struct db *db, enum tier tier, struct time_span span, int64_t parent)
{
	return db_run(db, "INSERT INTO steps VALUES (NULL, ?, ?, ?, ?) RETURNING id",
		      DB_NUMBER(tier), DB_NUMBER(span.from), DB_NUMBER(span.to), DB_ID(parent));
}

void step_delete(struct db *db, const struct history_step *step)
{
	step_list children = step->has_children ? steps_below(db, step, ALL_TIME) : (step_list){};

	vec_each(child, &children)
		step_delete(db, child);
	vec_free(&children);
	db_run(db, "DELETE FROM facts WHERE step = ?", DB_NUMBER(step->id));
	db_run(db, "DELETE FROM steps WHERE id = ?", DB_NUMBER(step->id));
}

/* Asking for a lower tier ends every descent, even in a damaged file. */
step_list steps_below(struct db *db, const struct history_step *parent, struct time_span span)
{
	step_list steps = {};

	db_each_row(
		row, db,
		"SELECT id, tier, from_ns, to_ns, "
		"EXISTS (SELECT 1 FROM steps AS child WHERE child.parent = steps.id) FROM steps "
		"WHERE parent IS ? AND tier BETWEEN 0 AND ? AND to_ns > ? AND from_ns < ? "
		"ORDER BY from_ns",
		DB_ID(parent ? parent->id : 0), DB_NUMBER((int)(parent ? parent->tier : TIERS) - 1),
		DB_NUMBER(span.from), DB_NUMBER(span.to))
		vec_push(&steps, (struct history_step){ sqlite3_column_int64(row, 0),
							db_number(row, 1),
							{ db_number(row, 2), db_number(row, 3) },
							db_number(row, 4) });
	return steps;
}
