/* How many waits had which length, in powers of two. */
#pragma once

#include <stdint.h>

#define OCTAVES 64

/* Entry N counts the lengths from 2^N ns to below twice that. */
struct spread {
	uint64_t counts[OCTAVES];
};

/* These two make `*to` if it is NULL and there is something to add. The owner frees it. */
void spread_count(struct spread **to, uint64_t ns, uint64_t count);
void spread_add(struct spread **to, const struct spread *more);
