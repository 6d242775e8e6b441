/* What is known of a set of records: count, latencies and data sources. */
#pragma once

#include "base/util.h"

#define SPE_CELL_FEW 15
#define SPE_CELL_SOURCES 16

/* Of one record. */
struct spe_measures {
	uint32_t source; /* 0 for none */
	uint16_t latency;
	bool timed;
};

struct spe_source_count {
	uint32_t source; /* 0 in the last of a full list: all further ones */
	uint64_t count;
};

/* Starts out zeroed. Most cells stay small, so the histogram comes only when it is needed. */
struct spe_cell {
	uint64_t samples;
	uint64_t timed, latency_sum; /* of the samples that have a latency */
	uint16_t latency_max;
	uint16_t few[SPE_CELL_FEW]; /* the latencies themselves, until there is a histogram */
	uint32_t *buckets;
	struct spe_source_count *sources;
	uint8_t bucket_count, source_count;
	bool starved; /* its histogram was refused or ran over, so it has no percentiles */
};

/* Takes what it allocates from `*budget`, and gets no histogram once that is below zero. */
void spe_cell_add(struct spe_cell *cell, struct spe_measures measures, int64_t *budget);
/* Starts fetching the memory that adding these will touch. */
void spe_cell_prefetch(const struct spe_cell *cell, struct spe_measures measures);
/* Starts fetching the memory that merging it into another will read. */
void spe_cell_prefetch_whole(const struct spe_cell *cell);
void spe_cell_merge(struct spe_cell *into, const struct spe_cell *from);
void spe_cell_free(struct spe_cell *cell);

/* By nearest rank: exact below 32 cycles, and within 1/32 above. -1 if it is not known. */
int spe_cell_percentile(const struct spe_cell *cell, unsigned int percent);
