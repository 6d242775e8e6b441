/* The sink that turns kernel work into metrics. */
#pragma once

#include "agent/history/piece.h"
#include "agent/metrics.h"
#include "kwork/sink.h"

struct kwork_metrics {
	struct kwork_sink sink;
	struct metrics *metrics;
	struct notes *notes; /* set by the caller */
	struct kwork_options options; /* for the collector that feeds it */
	double scale; /* of the report at hand: all its time, over the time that was watched */
};

/* `view` is KWORK_REPORT for running times, or KWORK_LATENCY for delays. */
struct kwork_metrics kwork_metrics(struct metrics *metrics, enum kwork_view view,
				   struct meter *meter);
/* Creates the series that exist from the start. */
void kwork_metrics_open(struct kwork_metrics *self);
