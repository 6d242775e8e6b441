/* An analysis as tables, one for each event. */
#pragma once

#include "model/report.h"
#include "spe/analysis.h"

struct spe_sort_key {
	const char *name, *alias;
	unsigned int keys; /* with those that it implies */
};

/* Ends with a NULL name. */
extern const struct spe_sort_key spe_sort_keys[];

enum spe_view {
	SPE_VIEW_TABLES,
	SPE_VIEW_ROWS, /* made one by one as they are written, with the columns of a stack */
};

/* The caller sets `analysis`, `view` and `top`. The report borrows it. */
struct spe_tables {
	struct row_source source;
	const struct spe_analysis *analysis;
	enum spe_view view;
	size_t top; /* rows of a table before the rest is summed in one; 0: no limit */
	struct column columns[24];
};

void spe_report_tables(struct spe_tables *tables, struct report *report);
