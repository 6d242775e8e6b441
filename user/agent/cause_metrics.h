/* Stalls and deadlocks as metrics. */
#pragma once

#include "agent/metrics.h"
#include "waits/collector.h"

void cause_metrics_add(struct metrics *metrics, const struct explanation *found);
