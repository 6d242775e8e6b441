/* What the agent costs: measured, exported, and held under the ceiling. */
#pragma once

#include "agent/ceiling.h"
#include "agent/sources.h"

struct spending {
	uint64_t collecting_ns; /* with the BPF programs and the reader */
	uint64_t others_ns; /* of the other threads */
	uint64_t hooks_ns; /* of the BPF programs alone */
};

struct cost {
	struct sources *sources;
	struct ceiling ceiling;
	double cpus;
	uint64_t measured_ns;
	struct spending billed; /* against the ceiling, so far */
	uint64_t warned_ns;
	struct {
		uint64_t from, until; /* 0 while none is planned */
		uint64_t spent_ns; /* in those since the last measurement */
		uint64_t hooks_ns; /* the programs' time so far, when it began */
		unsigned short seed[3];
	} pause;
};

/* Once all is loaded. `ceiling` is a part of the machine's CPU time. */
void cost_begin(struct cost *cost, struct sources *sources, double ceiling);
/* Measures and adjusts, or pauses or resumes the sources, if it is time to. */
int cost_poll(struct cost *cost, struct run *run);
/* Before a report. */
int cost_end_pause(struct cost *cost);
void cost_export(struct cost *cost);
