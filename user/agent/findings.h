/* The collector of pmu-sched-audit with the books that it keeps, and its findings as metrics. */
#pragma once

#include "agent/metrics.h"
#include "loader/meter.h"
#include "run/run.h"

struct findings;

/* Free `*findings` once the collector has stopped. */
struct collector *findings_collector(struct findings **findings, struct meter *meter);
/* Takes an empty report too. */
void findings_export(struct findings *findings, struct metrics *metrics,
		     const struct report *report);
/* Takes NULL too. */
void findings_free(struct findings *findings);
