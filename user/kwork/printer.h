/* The sink of the kwork command: runs as lines or slices, and summaries as a report's tables. */
#pragma once

#include "kwork/sink.h"
#include "kwork/tables.h"

struct kwork_printer {
	struct kwork_sink sink;
	const struct kwork_options *options;
	struct output *output;
	struct kwork_tables tables;
	struct column columns[KWORK_MAX_COLUMNS]; /* of runs */
	bool titled;
};

/* `options` must outlive it. It holds nothing that needs freeing. */
struct kwork_printer kwork_printer(const struct kwork_options *options);
