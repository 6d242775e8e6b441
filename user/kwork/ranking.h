/* The totals that -n lets through, in the order of --sort. */
#pragma once

#include "kwork/totals.h"

struct kwork_ranked {
	const struct kwork_total *total;
	uint64_t p50_ns, p99_ns;
};

typedef VEC(struct kwork_ranked) kwork_ranking;

/* Without --sort, the largest come first. The caller frees the vector. */
kwork_ranking kwork_rank(const struct kwork_totals *totals, const struct kwork_options *options);

static inline uint64_t average_of(uint64_t total, uint64_t count)
{
	return count ? total / count : 0;
}
