/* A request as attributes: one for each SPE PMU of the machine. */
#pragma once

#include "perf/event/pmu.h"
#include "spe/request.h"

/* With room for config3 and config4, which are newer than the oldest headers we build with. */
union spe_attr {
	struct perf_event_attr attr;
	uint64_t words[18];
};

#define SPE_CONFIG3_WORD 16

struct spe_unit {
	const struct pmu *pmu;
	id_list cpus; /* those of its that are to be sampled */
	union spe_attr event;
	VEC(struct spe_term) terms; /* all that were set, zero or not */
};

/* Starts out zeroed. */
struct spe_plan {
	const struct spe_request *request;
	pmu_list pmus;
	VEC(struct spe_unit) units;
	id_list online;
	struct spe_filter filter; /* what is left for the hardware to do */
	uint64_t period;
};

/* `cpus` may be empty, for all. `aside` is for spe_explain_absence(). */
int spe_plan_make(struct spe_plan *plan, const struct spe_request *request, const id_list *cpus,
		  const char *aside);
/* Leaves one more part of the filter to the report. Returns its name; NULL if none is left. */
const char *spe_plan_relax(struct spe_plan *plan);
void spe_plan_exclude_kernel(struct spe_plan *plan);
void spe_plan_free(struct spe_plan *plan);
