/* What the agent costs: measured, exported, and held under the ceiling. */
#pragma once

#include "agent/ceiling.h"
#include "agent/sources.h"

struct cost {
	struct sources *sources;
	struct ceiling ceiling;
	double cpus;
	uint64_t measured_ns, spent_ns; /* at the last measurement */
	uint64_t warned_ns;
};

/* Once all is loaded. `ceiling` is a part of the machine's CPU time. */
void cost_begin(struct cost *cost, struct sources *sources, double ceiling);
/* Measures and adjusts, if it is time to. */
void cost_poll(struct cost *cost);
void cost_export(struct cost *cost);
