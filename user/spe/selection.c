#include "spe/selection.h"

#include "base/cleanup.h"

#define MEMORY (SPE_LOAD | SPE_STORE)

const struct spe_named_event spe_named_events[] = {
	{ "l1d-miss", 1 << 3, MEMORY, true },
	{ "l1d-access", 1 << 2, MEMORY, true },
	{ "llc-miss", 1 << 9, MEMORY, true },
	{ "llc-access", 1 << 8, MEMORY, true },
	{ "tlb-miss", 1 << 5, MEMORY, true },
	{ "tlb-access", 1 << 4, MEMORY, true },
	{ "branch-miss", 1 << 7, SPE_BRANCH, true },
	{ "remote-access", 1 << 10, MEMORY, true },
	{ "memory", 0, MEMORY, true },
	{ "branch", 0, SPE_BRANCH, false },
	{ "instructions", 0, 0, false },
	{},
};

static void enter_filter(struct spe_sorter *sorter, const struct spe_filter *filter, uint32_t bit)
{
	const uint64_t low = ARRAY_SIZE(sorter->by_events) - 1;
	const struct spe_filter of_events = { .all_of = filter->all_of & low,
					      .none_of = filter->none_of };
	const struct spe_filter of_kind = { .types = filter->types, .modes = filter->modes };
	struct spe_record record = {};

	for (; record.events <= low; record.events++)
		if (spe_filter_keeps(&of_events, &record))
			sorter->by_events[record.events] |= bit;
	for (; record.mode < ARRAY_SIZE(sorter->by_kind); record.mode++)
		for (record.types = 0; record.types < ARRAY_SIZE(*sorter->by_kind); record.types++)
			if (spe_filter_keeps(&of_kind, &record))
				sorter->by_kind[record.mode][record.types] |= bit;
	if ((filter->all_of | filter->none_of) & ~low || filter->min_latency)
		sorter->unusual |= bit;
}

void spe_sorter_init(struct spe_sorter *sorter, const spe_selections *selections)
{
	*sorter = (struct spe_sorter){ .selections = selections };
	for (size_t i = 0; i < selections->len; i++)
		enter_filter(sorter, &selections->at[i].filter, UINT32_C(1) << i);
}

static uint8_t either(uint8_t a, uint8_t b)
{
	return a && b ? a | b : 0;
}

struct spe_filter spe_filter_join(struct spe_filter a, struct spe_filter b)
{
	return (struct spe_filter){
		.all_of = a.all_of & b.all_of,
		.none_of = a.none_of & b.none_of,
		.min_latency = MIN(a.min_latency, b.min_latency),
		.types = either(a.types, b.types),
		.modes = either(a.modes, b.modes),
	};
}

const struct spe_named_event *spe_named_event(const char *name)
{
	autofree char *perfs = xstrdup(name);

	for (char *at = perfs; (at = strchr(at, '_'));)
		*at = '-';
	for (const struct spe_named_event *event = spe_named_events; event->name; event++)
		if (streq(event->name, perfs))
			return event;
	return NULL;
}

char *spe_event_names(void)
{
	char *names = xstrdup(spe_named_events->name);

	for (const struct spe_named_event *event = spe_named_events + 1; event->name; event++) {
		autofree char *before = names;

		names = xasprintf("%s, %s", before, event->name);
	}
	return names;
}

struct spe_selection spe_selection_of(const struct spe_named_event *event)
{
	struct spe_selection selection = {
		.filter = { .all_of = event->bit, .types = event->bit ? 0 : event->types },
	};

	snprintf(selection.name, sizeof(selection.name), "%s", event->name);
	return selection;
}

void spe_selections_add(spe_selections *selections, const struct spe_selection *selection)
{
	vec_each(known, selections)
		if (streq(known->name, selection->name))
			return;
	vec_push(selections, *selection);
}

void spe_selections_add_defaults(spe_selections *selections)
{
	for (const struct spe_named_event *event = spe_named_events; event->name; event++) {
		struct spe_selection selection = spe_selection_of(event);

		if (event->by_default)
			spe_selections_add(selections, &selection);
	}
}
