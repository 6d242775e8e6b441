#include "kwork/histogram.h"

#include "base/util.h"

void histogram_add(struct histogram *histogram, const __u32 counts[HISTOGRAM_BUCKETS])
{
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		histogram->counts[i] += counts[i];
}

uint64_t histogram_floor(unsigned int bucket)
{
	if (bucket < HISTOGRAM_STEPS)
		return bucket;
	return (uint64_t)(HISTOGRAM_STEPS + bucket % HISTOGRAM_STEPS)
	       << (bucket / HISTOGRAM_STEPS - 1);
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned int percent, uint64_t max)
{
	uint64_t total = 0, seen = 0, rank;

	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		total += histogram->counts[i];
	if (!total)
		return 0;
	rank = MAX((total * percent + 99) / 100, 1);
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS - 1 && rank < total; i++) {
		seen += histogram->counts[i];
		if (seen >= rank)
			return MIN((histogram_floor(i) + histogram_floor(i + 1)) / 2, max);
	}
	return max;
}
