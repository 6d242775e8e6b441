/* throttle, on the running kernel. */
#pragma once

#include "loader/meter.h"
#include "pmu/throttle/pairs.h"
#include "run/run.h"

/*
 * The first member of its owner's struct. What its functions are given is only lent, and an error
 * of theirs ends the run. Only take_summary() is required.
 */
struct throttle_sink {
	/* Called once the probes are attached, before the others. */
	int (*open)(struct throttle_sink *self, struct run *run);
	int (*take_edge)(struct throttle_sink *self, const struct throttled_event *event,
			 const struct throttle_edge *edge);
	/* No more edges are at hand. */
	int (*flush)(struct throttle_sink *self);
	/* `all` has the sums since the last report. */
	int (*take_summary)(struct throttle_sink *self, const struct throttling *all,
			    struct report *report);
};

/* `sink` and `meter`, which may be NULL, must outlive it. Free the result after the run. */
struct collector *throttle_collector(struct throttle_sink *sink, struct meter *meter);
