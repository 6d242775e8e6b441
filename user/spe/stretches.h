/* The kernel's AUX records: what went wrong in each stretch of trace that the hardware wrote. */
#pragma once

#include "base/vec.h"
#include "perf/data/record.h"

/* Starts out zeroed. */
struct spe_flaws {
	uint64_t truncations, collisions, lost_sideband;
};

/* Ignores records of other kinds. */
void spe_flaws_count(struct spe_flaws *flaws, const struct perf_record *record);

/* Where stretches end in a damaged record. Starts out zeroed. */
typedef VEC(struct spe_partial_end) spe_partial_ends;

struct spe_partial_end {
	uint64_t buffer, position;
};

void spe_partial_ends_note(spe_partial_ends *ends, const struct perf_record *record);
/* Call it once all are noted. */
void spe_partial_ends_sort(spe_partial_ends *ends);
/* The first one beyond `position` in the chunk's buffer, or UINT64_MAX. */
uint64_t spe_partial_end_after(const spe_partial_ends *ends, const struct perf_auxtrace *chunk,
			       uint64_t position);
