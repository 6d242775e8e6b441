/* An analysis as tables, one for each event. */
#pragma once

#include "out/output.h"
#include "spe/report/analysis.h"

struct spe_sort_key {
	const char *name, *alias;
	unsigned int keys; /* with those that it implies */
};

/* Ends with a NULL name. */
extern const struct spe_sort_key spe_sort_keys[];

/* The caller sets `analysis`, `text` and `top`. The report borrows it. */
struct spe_tables {
	struct row_source source;
	const struct spe_analysis *analysis;
	/* Gets the tables at once. If NULL, the report makes its rows as it is written. */
	struct output *text;
	size_t top; /* rows of a table before the rest is summed in one; 0: no limit */
	struct column columns[24];
};

void spe_report_tables(struct spe_tables *tables, struct report *report);
