/* Sums by thread and site: what a step holds of one subject, and what steps are added up to. */
#pragma once

#include "agent/history/dictionary.h"
#include "agent/history/schema.h"
#include "base/hash.h"
#include "base/vec.h"

/* The unit of `behind`. */
#define ONE_BEHIND 100

struct amounts {
	uint64_t count, ns, runq_ns, max_ns;
	/* Only causes have these. The first two are of the waits under way at the step's end. */
	uint64_t ongoing_ns, since_ns, waiters, behind;
};

struct fact {
	struct fact_key {
		int64_t thread, site;
	} key;
	struct amounts amounts;
	UT_hash_handle hh;
};

struct history_step {
	int64_t id;
	enum tier tier;
	struct time_span span;
	bool has_children;
};

typedef VEC(struct history_step) step_list;

void amounts_add(struct amounts *to, const struct amounts *more);
/* A set of facts is a table of uthash, and NULL while it is empty. */
void facts_add(struct fact **facts, struct fact_key key, const struct amounts *amounts);
void facts_free(struct fact **facts);

/* Adds what a step has. Its waits under way count only if it is the `last` that is added. */
void facts_read(struct fact **facts, struct db *db, int64_t step, enum subject subject, bool last);
/* The same for steps that are in the order of time. */
void facts_read_all(struct fact **facts, struct db *db, const step_list *steps,
		    enum subject subject);
void facts_write(struct fact **facts, struct db *db, int64_t step, enum subject subject);

/* Returns the id of a new step, without facts. `parent` may be 0. */
int64_t step_create(struct db *db, enum tier tier, struct time_span span, int64_t parent);
/* With its facts and all that descend from it. */
void step_delete(struct db *db, const struct history_step *step);
/* Those of `parent`, or for NULL the steps without one, that overlap `span`. Earliest first. */
step_list steps_below(struct db *db, const struct history_step *parent, struct time_span span);

#define ALL_TIME ((struct time_span){ 0, INT64_MAX })
