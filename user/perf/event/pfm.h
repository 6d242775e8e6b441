/* The vendors' event names, from libpfm4. */
#pragma once

#include "perf/event/pmu.h"

/* Sets the type, the configs and the excluded modes. False if this CPU has no such event. */
bool vendor_event_find(const char *name, struct perf_event_attr *attr);
/* Appends the events of this CPU, each also with each of its unit masks. */
void vendor_event_list(name_list *names);
