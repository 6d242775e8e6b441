/* A profile with threads that wait alike taken together, so that a pool reads as one entry. */
#pragma once

#include "model/profile.h"

struct crowd {
	size_t threads, processes;
};

struct wait_group {
	struct wait_identity who; /* with the ids of one of its threads */
	struct wait_times times;
	struct crowd sleepers, wakers;
};

typedef VEC(struct wait_group) wait_groups;

/* Largest first. The caller frees the list. */
wait_groups profile_grouped(const struct profile *profile);
