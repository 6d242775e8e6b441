/* What the collector of kernel work finds, and whom it gives that to. */
#pragma once

#include "kwork/totals.h"

/* One run, for timehist. */
struct kwork_run {
	const struct kwork_event *event;
	struct kwork_name name;
	const char *const *frames; /* leaf first, from the function that has the tracepoint */
	size_t depth;
};

/* The time of one report. */
struct kwork_summary {
	const struct kwork_config *config;
	const struct kwork_totals *totals;
	uint64_t unknown_delays; /* runs whose delay is not known */
	uint64_t paused_ns; /* of that time, in which nothing was counted */
};

/* The first member of its owner's struct. What its functions are given is only lent. */
struct kwork_sink {
	/* Optional. Called once, before the others. */
	void (*open)(struct kwork_sink *self, struct run *run);
	/* Needed only for timehist. Runs come in the order in which they ended. */
	void (*take_run)(struct kwork_sink *self, const struct kwork_run *run);
	/* `report` has its times and losses already. */
	void (*take_summary)(struct kwork_sink *self, const struct kwork_summary *summary,
			     struct report *report);
};
