/* From the totals of an interval to the tables of its report. */
#pragma once

#include "kwork/totals.h"

#define KWORK_MAX_COLUMNS 20

struct kwork_tables {
	const struct kwork_options *options;
	const struct kwork_config *config;
	/* How many rows each table may have; 0 for all. */
	size_t max_rows, max_threads, max_cpus;
	struct column row_columns[KWORK_MAX_COLUMNS]; /* lent to the report */
};

/* Per name and CPU, with -S and --hist. */
void kwork_add_rows(struct kwork_tables *tables, const struct kwork_totals *totals,
		    struct report *report);
/* Each CPU's shares. */
void kwork_add_cpus(const struct kwork_tables *tables, const struct kwork_totals *totals,
		    struct report *report);
/* Each thread's time, and what interrupts took from it. */
void kwork_add_threads(const struct kwork_tables *tables, const struct kwork_totals *totals,
		       struct report *report);

static inline double share_of(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

static inline void row_set_share(json_t *row, const char *key, uint64_t part, uint64_t whole)
{
	json_object_set_new(row, key, json_real(share_of(part, whole)));
}
