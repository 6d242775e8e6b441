/* Lists of events as perf and libpfm4 spell them: "{cycles,r8}:u,msr/tsc/,sched:sched_switch". */
#pragma once

#include "perf/event/pmu.h"

struct event_spec {
	char *name;
	struct perf_event_attr attr;
	const struct pmu *pmu; /* NULL where the kernel chooses */
	size_t leader; /* the index of its group's first event; its own outside a group */
	size_t family; /* the same for all that one name became, on a machine with several PMUs */
	double scale; /* with `unit`, what one count stands for */
	char *unit; /* may be NULL */
};

typedef VEC(struct event_spec) event_list;

/* Appends to `events`, which then points into `pmus`. Bad text is told, as -EUSAGE. */
int events_parse(const char *text, const pmu_list *pmus, event_list *events);
void events_free(event_list *events);
