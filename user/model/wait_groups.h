/* A profile with threads that wait alike taken together, so that a pool reads as one entry. */
#pragma once

#include "model/profile.h"

struct crowd {
	size_t threads, processes;
};

struct wait_group {
	struct wait_identity who; /* with the ids of one of its threads */
	struct wait_times times;
	enum thread_state state;
	uint64_t ns; /* of the times, those in that state */
	struct crowd sleepers, wakers;
	bool chains_differ; /* in their threads' ids */
};

typedef VEC(struct wait_group) wait_groups;

/* Largest first. The caller frees the list. */
wait_groups profile_grouped(const struct profile *profile);

/* A thread that changed its name, as each new one does, goes by that of its largest row. */
struct thread_total {
	const char *name;
	uint32_t pid, tid;
	struct wait_times times;
};

typedef VEC(struct thread_total) thread_totals;

/* Those that wanted a CPU for longest come first. The caller frees the list. */
thread_totals profile_threads(const struct profile *profile);
