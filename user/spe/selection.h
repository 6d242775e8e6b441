/* What an event means: which records count in its table. */
#pragma once

#include "base/vec.h"
#include "spe/decoder.h"

#define SPE_MAX_EVENTS 32

/* A record must pass each test. All zero keeps everything. */
struct spe_filter {
	uint64_t all_of, none_of; /* event bits */
	uint16_t min_latency;
	uint8_t types, modes; /* any of them; 0 for no test */
};

struct spe_named_event {
	const char *name; /* perf's */
	uint64_t bit;
	uint8_t types; /* the operations to which it can happen */
	bool by_default;
};

/* Ends with a NULL name. */
extern const struct spe_named_event spe_named_events[];

struct spe_selection {
	char name[160];
	struct spe_filter filter;
};

typedef VEC(struct spe_selection) spe_selections;

static inline bool spe_filter_keeps(const struct spe_filter *filter,
				    const struct spe_record *record)
{
	return ((record->events & filter->all_of) == filter->all_of) &
	       !(record->events & filter->none_of) & (record->latency >= filter->min_latency) &
	       (!filter->types | !!(record->types & filter->types)) &
	       (!filter->modes | !!(record->mode & filter->modes));
}

#define SPE_SORTER_BITS 12

/* Tells in which selections a record counts. For the usual ones, that takes two look-ups. */
struct spe_sorter {
	const spe_selections *selections;
	uint32_t by_events[1 << SPE_SORTER_BITS];
	uint32_t by_kind[(SPE_USER | SPE_KERNEL) + 1][(SPE_BRANCH | SPE_LOAD | SPE_STORE) + 1];
	uint32_t unusual; /* those that the tables cannot decide */
};

void spe_sorter_init(struct spe_sorter *sorter, const spe_selections *selections);

/* A bit for each selection. */
static inline uint32_t spe_sorter_events(const struct spe_sorter *sorter,
					 const struct spe_record *record)
{
	uint32_t events = sorter->by_events[record->events % ARRAY_SIZE(sorter->by_events)] &
			  sorter->by_kind[record->mode][record->types];

	for (uint32_t open = events & sorter->unusual; open; open &= open - 1)
		if (!spe_filter_keeps(&sorter->selections->at[__builtin_ctz(open)].filter, record))
			events &= ~(open & -open);
	return events;
}

/* The narrowest filter that keeps whatever either does. */
struct spe_filter spe_filter_join(struct spe_filter a, struct spe_filter b);

/* With '-' or '_' between its words. NULL if there is none. */
const struct spe_named_event *spe_named_event(const char *name);
/* "l1d-miss, ...", for messages. The caller frees it. */
char *spe_event_names(void);

/* The event as perf's synthetic one of that name counts. */
struct spe_selection spe_selection_of(const struct spe_named_event *event);
/* Does nothing if one of that name is there. */
void spe_selections_add(spe_selections *selections, const struct spe_selection *selection);
void spe_selections_add_defaults(spe_selections *selections);
