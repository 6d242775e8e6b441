#include "perf/event/topdown.h"

#include "base/cleanup.h"

/* All have the event code 0, and differ in their unit masks. */
#define CODE_MASK 0xff
#define SLOTS 0x0400
#define FIRST_METRIC 0x8000
#define LAST_METRIC 0x8700

bool topdown_lacks_slots(const event_list *events, size_t index)
{
	const struct event_spec *event = &events->at[index];
	uint64_t config = event->attr.config;
	autofree char *slots = event->pmu ? pmu_find_event(event->pmu, "slots") : NULL;

	return slots && !(config & CODE_MASK) && config >= FIRST_METRIC && config <= LAST_METRIC &&
	       events->at[event->leader].attr.config != SLOTS;
}
