/* Makes many facts fit into few. No total changes, whether of all or of one kind. */
#pragma once

#include "agent/history/facts.h"

/* How much a fact matters: its time, of which that of idle threads counts for little. */
uint64_t fact_weight(const struct stored_site *site, const struct amounts *amounts);

/* Returns the number of the site that stands for all of this one's kind. */
int64_t summed_site(struct dictionary *dictionary, struct stored_site site);
/* What a fact adds to such a site. */
struct amounts summed_amounts(const struct amounts *amounts);

/*
 * Leaves about `most`. The heaviest stay as they are. Lighter ones lose their pid or their site,
 * then their thread's name, and at last their cgroup.
 */
void facts_condense(struct fact **facts, struct dictionary *dictionary, size_t most);

struct weighed_fact {
	const struct fact *fact;
	uint64_t weight;
};

typedef VEC(struct weighed_fact) weighed_list;

/* The heaviest first. The caller frees the list. */
weighed_list facts_weighed(const struct fact *facts, struct dictionary *dictionary);
