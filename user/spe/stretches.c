#include "spe/stretches.h"

void spe_flaws_count(struct spe_flaws *flaws, const struct perf_record *record)
{
	if (record->type == PERF_RECORD_LOST)
		flaws->lost_sideband += record->lost.count;
	if (record->type != PERF_RECORD_AUX)
		return;
	flaws->truncations += !!(record->aux.flags & PERF_AUX_FLAG_TRUNCATED);
	flaws->collisions += !!(record->aux.flags & PERF_AUX_FLAG_COLLISION);
}

/* A buffer belongs to a CPU, or else to a thread. */
static uint64_t buffer_of(uint32_t cpu, uint32_t tid)
{
	return cpu != PERF_UNKNOWN ? cpu : UINT64_C(1) << 32 | tid;
}

void spe_partial_ends_note(spe_partial_ends *ends, const struct perf_record *record)
{
	if (record->type == PERF_RECORD_AUX && record->aux.flags & PERF_AUX_FLAG_PARTIAL &&
	    record->aux.size)
		vec_push(ends, (struct spe_partial_end){
				       buffer_of(record->origin.cpu, record->origin.tid),
				       record->aux.offset + record->aux.size });
}

static int in_order(const void *left, const void *right)
{
	const struct spe_partial_end *a = left, *b = right;

	return compare(a->buffer, b->buffer) ?: compare(a->position, b->position);
}

void spe_partial_ends_sort(spe_partial_ends *ends)
{
	vec_sort(ends, in_order);
}

uint64_t spe_partial_end_after(const spe_partial_ends *ends, const struct perf_auxtrace *chunk,
			       uint64_t position)
{
	const struct spe_partial_end key = { buffer_of(chunk->cpu, chunk->tid), position };
	size_t low = 0, high = ends->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (in_order(&ends->at[middle], &key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low < ends->len && ends->at[low].buffer == key.buffer ? ends->at[low].position :
								       UINT64_MAX;
}
