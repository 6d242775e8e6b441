/*
 * A log-linear histogram's buckets: eight to each power of two. A bucket's middle is thus within
 * 1/16 of every value in it.
 */
#pragma once

#include "abi/types.h"

#define HISTOGRAM_STEP_BITS 3
#define HISTOGRAM_STEPS (1 << HISTOGRAM_STEP_BITS)
/* The last one takes all from 15 * 2^34 on: 258 seconds, if the values are nanoseconds. */
#define HISTOGRAM_BUCKETS 288

/* BPF cannot count leading zeros. The last two steps, the least predictable, need no branch. */
static inline __attribute__((always_inline)) __u64 highest_bit(__u64 value)
{
	const __u64 two_bits_for_each_of_16 = 0xffffaa50;
	__u64 bit = 0;

	if (value >> 16) {
		bit = value >> 48 ? 48 : value >> 32 ? 32 : 16;
		value >>= bit;
	}
	if (value >> 8) {
		value >>= 8;
		bit += 8;
	}
	if (value >> 4) {
		value >>= 4;
		bit += 4;
	}
	return bit + (two_bits_for_each_of_16 >> (value * 2) & 3);
}

static inline __attribute__((always_inline)) __u64 histogram_bucket(__u64 value)
{
	__u64 shift = highest_bit(value | HISTOGRAM_STEPS) - HISTOGRAM_STEP_BITS;
	__u64 bucket = shift * HISTOGRAM_STEPS + (value >> shift);

	return bucket < HISTOGRAM_BUCKETS ? bucket : HISTOGRAM_BUCKETS - 1;
}
