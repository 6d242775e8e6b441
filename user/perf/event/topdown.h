/* Intel's top-down metrics, which the kernel counts only in a group that `slots` leads. */
#pragma once

#include "perf/event/parse.h"

/* Whether the event at `index` is such a metric, outside such a group. */
bool topdown_lacks_slots(const event_list *events, size_t index);
