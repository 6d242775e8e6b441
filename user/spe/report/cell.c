#include "spe/report/cell.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#define STEP_BITS 4 /* each doubling of the latency has 16 buckets */
#define STEPS (1 << STEP_BITS)

static unsigned int bucket_of(unsigned int latency)
{
	unsigned int shift = 31 - __builtin_clz(latency | STEPS) - STEP_BITS;

	return shift * STEPS + (latency >> shift);
}

static unsigned int middle_of(unsigned int bucket)
{
	unsigned int shift = bucket < STEPS ? 0 : bucket / STEPS - 1;

	return ((bucket - shift * STEPS) << shift) + ((1U << shift) >> 1);
}

static void widen(struct spe_cell *cell, unsigned int bucket, int64_t *budget)
{
	size_t count = roundup(bucket + 1, STEPS), added = count - cell->bucket_count;

	cell->buckets = xreallocarray(cell->buckets, count, sizeof(*cell->buckets));
	memset(cell->buckets + cell->bucket_count, 0, added * sizeof(*cell->buckets));
	cell->bucket_count = count;
	*budget -= (int64_t)(added * sizeof(*cell->buckets));
}

static void add_to_bucket(struct spe_cell *cell, unsigned int bucket, int64_t *budget)
{
	if (bucket >= cell->bucket_count)
		widen(cell, bucket, budget);
	cell->starved |= !++cell->buckets[bucket];
}

static void start_histogram(struct spe_cell *cell, int64_t *budget)
{
	widen(cell, bucket_of(cell->latency_max), budget);
	for (size_t i = 0; i < MIN(cell->timed, SPE_CELL_FEW); i++)
		add_to_bucket(cell, bucket_of(cell->few[i]), budget);
}

static void add_latency(struct spe_cell *cell, uint16_t latency, int64_t *budget)
{
	cell->latency_sum += latency;
	cell->latency_max = MAX(cell->latency_max, latency);
	if (!cell->buckets && cell->timed == SPE_CELL_FEW) {
		cell->starved |= *budget < 0;
		if (!cell->starved)
			start_histogram(cell, budget);
	}
	if (cell->buckets)
		add_to_bucket(cell, bucket_of(latency), budget);
	else if (cell->timed < SPE_CELL_FEW)
		cell->few[cell->timed] = latency;
	cell->timed++;
}

static void add_source(struct spe_cell *cell, uint32_t source, uint64_t count, int64_t *budget)
{
	size_t i = 0;

	while (i < cell->source_count && cell->sources[i].source != source)
		i++;
	if (i == SPE_CELL_SOURCES) {
		i--;
	} else if (i == cell->source_count) {
		cell->sources = xreallocarray(cell->sources, i + 1, sizeof(*cell->sources));
		cell->sources[i] =
			(struct spe_source_count){ .source =
							   i + 1 < SPE_CELL_SOURCES ? source : 0 };
		cell->source_count++;
		*budget -= (int64_t)sizeof(*cell->sources);
	}
	cell->sources[i].count += count;
}

void spe_cell_add(struct spe_cell *cell, struct spe_measures measures, int64_t *budget)
{
	cell->samples++;
	if (measures.timed)
		add_latency(cell, measures.latency, budget);
	if (measures.source)
		add_source(cell, measures.source, 1, budget);
}

void spe_cell_prefetch(const struct spe_cell *cell, struct spe_measures measures)
{
	/* As integers, because they may point nowhere, which does a prefetch no harm. */
	uintptr_t buckets = (uintptr_t)cell->buckets ?: (uintptr_t)cell;

	__builtin_prefetch(
		(void *)(buckets + bucket_of(measures.latency) * sizeof(*cell->buckets)));
	__builtin_prefetch(cell->sources ?: (const void *)cell);
}

void spe_cell_prefetch_whole(const struct spe_cell *cell)
{
	for (size_t at = 0; at < cell->bucket_count; at += STEPS)
		__builtin_prefetch(&cell->buckets[at]);
	for (size_t at = 0; at < cell->source_count; at++)
		__builtin_prefetch(&cell->sources[at]);
}

static void merge_buckets(struct spe_cell *into, const struct spe_cell *from, int64_t *budget)
{
	const size_t count = from->buckets ? from->bucket_count : 0;
	uint32_t ran_over = 0;

	if (count > into->bucket_count)
		widen(into, count - 1, budget);
	/* In whole steps, which the compiler turns into vector instructions. */
	for (size_t at = 0; at < count; at += STEPS) {
		uint32_t sums[STEPS];

		for (size_t i = 0; i < STEPS; i++) {
			sums[i] = into->buckets[at + i] + from->buckets[at + i];
			ran_over |= sums[i] < from->buckets[at + i];
		}
		memcpy(into->buckets + at, sums, sizeof(sums));
	}
	into->starved |= ran_over;
}

void spe_cell_merge(struct spe_cell *into, const struct spe_cell *from)
{
	int64_t unlimited = INT64_MAX;

	into->samples += from->samples;
	for (size_t i = 0; i < from->source_count; i++)
		add_source(into, from->sources[i].source, from->sources[i].count, &unlimited);
	if (!from->buckets && !from->starved) {
		for (size_t i = 0; i < from->timed; i++)
			add_latency(into, from->few[i], &unlimited);
		return;
	}
	if (!into->buckets)
		start_histogram(into, &unlimited);
	merge_buckets(into, from, &unlimited);
	into->timed += from->timed;
	into->latency_sum += from->latency_sum;
	into->latency_max = MAX(into->latency_max, from->latency_max);
	into->starved |= from->starved;
}

void spe_cell_free(struct spe_cell *cell)
{
	free(take_ptr(cell->buckets));
	free(take_ptr(cell->sources));
}

static int ascending(const void *a, const void *b)
{
	return compare(*(const uint16_t *)a, *(const uint16_t *)b);
}

int spe_cell_percentile(const struct spe_cell *cell, unsigned int percent)
{
	uint64_t rank = howmany(cell->timed * percent, 100);
	unsigned int bucket = 0;

	if (!rank || cell->starved)
		return -1;
	if (!cell->buckets) {
		uint16_t sorted[SPE_CELL_FEW];

		memcpy(sorted, cell->few, sizeof(sorted));
		qsort(sorted, cell->timed, sizeof(*sorted), ascending);
		return sorted[rank - 1];
	}
	for (; rank > cell->buckets[bucket]; bucket++)
		rank -= cell->buckets[bucket];
	return (int)MIN(middle_of(bucket), cell->latency_max);
}
