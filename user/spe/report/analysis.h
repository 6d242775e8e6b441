/* A recording's records, each given its thread and its place, and summed by event. */
#pragma once

#include "perf/data/switches.h"
#include "spe/recording.h"
#include "spe/report/places.h"
#include "spe/report/tally.h"
#include "spe/selection.h"

enum spe_key {
	SPE_BY_PROCESS = 1 << 0,
	SPE_BY_THREAD = 1 << 1,
	SPE_BY_COMM = 1 << 2,
	SPE_BY_CPU = 1 << 3,
	SPE_BY_DSO = 1 << 4,
	SPE_BY_SYMBOL = 1 << 5,
	SPE_BY_SOURCE_FILE = 1 << 6,
	SPE_BY_LINE = 1 << 7,
	SPE_BY_PC = 1 << 8,
	SPE_BY_PAGE = 1 << 9,
	SPE_BY_CACHE_LINE = 1 << 10,
	SPE_BY_ADDRESS = 1 << 11,
	SPE_BY_DATA_SOURCE = 1 << 12,
};

struct spe_analysis_options {
	const char *input;
	bool raw;
	unsigned int keys; /* with all that each implies */
	VEC(const struct spe_named_event *) events; /* none: as recorded */
	uint64_t budget;
	struct spe_place_options places;
	struct spe_progress progress;
};

/* Starts out zeroed. */
struct spe_analysis {
	const struct spe_analysis_options *options;
	struct spe_recording recording;
	spe_selections selections;
	bool chosen; /* by the user, now or when recording; otherwise they are perf's default ones
		      */
	struct spe_tally tally;
	uint64_t first_ns, last_ns;
	uint64_t without_thread, without_names;

	struct tasks tasks;
	struct switches switches;
	struct spe_places *places;
	struct spe_place_options place_options;
	struct task_view view; /* the last one asked for */
	bool view_known;
	struct spe_sorter sorter;
	struct spe_sample batch[SPE_BATCH];
	struct spe_location locations[SPE_BATCH];
	size_t batched;
};

/* Damage to the file is no failure here: it is left in recording.damage. */
int spe_analyse(struct spe_analysis *analysis, const struct spe_analysis_options *options);
void spe_analysis_free(struct spe_analysis *analysis);
