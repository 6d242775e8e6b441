/*
 * Sums of records by row and event, within a budget of memory.
 *
 * With a large program this is bound by cache misses, and it is built around that. A record counts
 * in several events, but updates only one cell: that of its row and its combination of events. And
 * records come in batches, so that the memory of each step can be fetched for all of them at once.
 */
#pragma once

#include "base/vec.h"
#include "spe/report/cell.h"
#include "spe/selection.h"

#define SPE_BATCH 32

/* What tells rows apart. Members that are not sorted by stay zero. Strings are interned. */
struct spe_row_key {
	const char *symbol, *dso, *source, *comm;
	uint64_t offset; /* where no symbol is known, or for single instructions */
	uint64_t address;
	uint32_t pid, tid, cpu, line;
	uint32_t data_source, has_address;
};
_Static_assert(sizeof(struct spe_row_key) == 72, "keys compare bytewise, so they have no padding");

struct spe_sample {
	struct spe_row_key key;
	uint32_t events; /* a bit for each that it counts in */
	struct spe_measures measures;
};

typedef VEC(struct spe_entry *) spe_entries;

struct spe_tally {
	int64_t budget, kept_for_histograms;
	struct spe_slot *slots;
	size_t slot_count;
	spe_entries entries;
	spe_entries overflow; /* for records that found no room */
	uint64_t overflowed;

	/* Once it is settled. */
	struct spe_cell totals[SPE_MAX_EVENTS];
};

/* One row of one event's table. */
struct spe_row {
	const struct spe_row_key *key;
	uint64_t samples;
	bool starved; /* of a histogram */
	size_t event;
	struct spe_entry *const *entries;
	size_t count;
};

typedef VEC(struct spe_row) spe_rows;

void spe_tally_init(struct spe_tally *tally, uint64_t budget);
void spe_tally_free(struct spe_tally *tally);

/* At most SPE_BATCH. */
void spe_tally_add(struct spe_tally *tally, const struct spe_sample *samples, size_t count);
/* Call it once, after the last record and before asking for rows. */
void spe_tally_settle(struct spe_tally *tally);

/* The rows that have records of an event, most first. The caller frees the list. */
spe_rows spe_tally_ranked(const struct spe_tally *tally, size_t event);
/* Adds the event's records that are in no row to `sum`. */
void spe_tally_sum_overflow(const struct spe_tally *tally, size_t event, struct spe_cell *sum);
/* Adds the row's records to `sum`. */
void spe_row_sum(const struct spe_row *row, struct spe_cell *sum);
