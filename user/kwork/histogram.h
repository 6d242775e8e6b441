/* Distributions in the buckets of abi/histogram.h, which the kernel fills. */
#pragma once

#include <stdint.h>

#include "abi/histogram.h"

struct histogram {
	uint64_t counts[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, const __u32 counts[HISTOGRAM_BUCKETS]);

/* The least value of a bucket. */
uint64_t histogram_floor(unsigned int bucket);

/*
 * The value that `percent` of all are at or below, to within 1/16; 0 if there are none. `max` is
 * the greatest value.
 */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned int percent,
			      uint64_t max);
