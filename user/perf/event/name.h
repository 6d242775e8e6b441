/* perf's names for the events that every kernel numbers alike, in both directions. */
#pragma once

#include "perf/event/pmu.h"

/* Sets the type and config of a hardware, software or cache event. False for any other name. */
bool generic_event_find(const char *name, struct perf_event_attr *attr);
void generic_event_list(name_list *names);
/* What a PMU's events/ directory may call that hardware event. Ends with NULL. */
const char *const *generic_event_aliases(const struct perf_event_attr *attr);

/* A name that perf would take for it. `pmu` may be NULL or empty. The caller frees it. */
char *perf_event_name(const struct perf_event_attr *attr, const char *pmu);

/* Whether it counts nanoseconds: cpu-clock or task-clock. */
bool perf_event_is_clock(const struct perf_event_attr *attr);

/* Up to three of `names` that `typed` may have been meant for, as "a, b or c"; else NULL. */
char *nearest_names(const char *typed, const name_list *names);
