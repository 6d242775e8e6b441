/* The sink that turns the throttling of perf events into metrics, and warns of it. */
#pragma once

#include "agent/history/piece.h"
#include "agent/metrics.h"
#include "pmu/throttle/collector.h"

struct throttle_metrics {
	struct throttle_sink sink;
	struct metrics *metrics;
	struct notes *notes; /* set by the caller */
};

struct throttle_metrics throttle_metrics(struct metrics *metrics);
/* Creates the series that exist from the start. */
void throttle_metrics_open(struct throttle_metrics *self);
