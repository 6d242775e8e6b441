/* A profile with threads that wait alike taken together, so that a pool reads as one entry. */
#pragma once

#include "model/profile.h"

struct crowd {
	size_t threads, processes;
};

struct wait_group {
	struct wait_identity who; /* with the ids of one of its threads */
	struct wait_times times;
	struct spread *spread; /* may be NULL */
	enum thread_state state;
	uint64_t ns; /* of the times, those in that state */
	struct crowd sleepers, wakers;
	bool chains_differ; /* in their threads' ids */
	bool holders_differ; /* of its object */
};

typedef VEC(struct wait_group) wait_groups;

/* Largest first. */
wait_groups profile_grouped(const struct profile *profile);
void wait_groups_free(wait_groups *groups);

/*
 * Leaves one row for each of the `top` largest groups, with 0 for the ids that differ within it.
 * Returns how many groups it dropped. Chains and objects without ids go to `pool`.
 */
size_t profile_keep_groups(struct profile *profile, size_t top, struct pool *pool);

/* A thread that changed its name, as each new one does, goes by that of its largest row. */
struct thread_total {
	const char *name;
	uint32_t pid, tid;
	struct wait_times times;
};

typedef VEC(struct thread_total) thread_totals;

/* Those that wanted a CPU for longest come first. The caller frees the list. */
thread_totals profile_threads(const struct profile *profile);
