/* The reports of kwork and throttle as metrics. */
#pragma once

#include "agent/metrics.h"
#include "model/report.h"

/* Each takes an empty report too, and so creates the series that exist from the start. */
void export_kwork_time(struct metrics *metrics, const struct report *report);
void export_kwork_delays(struct metrics *metrics, const struct report *report);
void export_throttles(struct metrics *metrics, const struct report *report);
