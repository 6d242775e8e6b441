/* Waits as metrics: in all, and for a bounded number of cgroups. */
#pragma once

#include "agent/metrics.h"
#include "model/profile.h"

struct wait_metrics {
	struct metrics *metrics;
	size_t max_cgroups;
	uint64_t retire_ns; /* a cgroup's series outlive its last wait by this long */

	uint64_t scraped_ns; /* set by whoever serves the metrics: the report that it last sent */
	struct cgroup_series *cgroups, *all, *other;
};

struct wait_metrics wait_metrics_new(struct metrics *metrics, size_t max_cgroups,
				     uint64_t retire_ns);
void wait_metrics_open(struct wait_metrics *self);
/* `end_ns` is the end of the profile's report. */
void wait_metrics_add(struct wait_metrics *self, const struct profile *profile, uint64_t end_ns);
void wait_metrics_free(struct wait_metrics *self);
