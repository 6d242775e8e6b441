/* Ranks the objects of each place by their time, so that the slight ones can be summed. */
#pragma once

#include "model/profile.h"

/* Of one place, no more than these keep their names. */
#define MOST_OBJECTS 32

/* Places and objects are any numbers that tell them apart. An empty one is all zeroes. */
struct object_ranks {
	struct object_rank *table;
};

struct object_rank {
	struct {
		uint64_t place, object;
	} key;
	uint64_t ns;
	/* Set by object_ranks_close(). The largest has the rank 0. */
	uint64_t place_ns;
	size_t rank;
	UT_hash_handle hh;
};

void object_ranks_add(struct object_ranks *ranks, uint64_t place, uint64_t object, uint64_t ns);
void object_ranks_close(struct object_ranks *ranks);
/* NULL for what was not added. */
const struct object_rank *object_rank_of(const struct object_ranks *ranks, uint64_t place,
					 uint64_t object);
void object_ranks_free(struct object_ranks *ranks);

/*
 * Sums the objects of each stack past MOST_OBJECTS under OTHER_OBJECTS, which go to `pool`. Returns
 * all that the profile then has under that name.
 */
struct wait_times profile_limit_objects(struct profile *profile, struct pool *pool);
