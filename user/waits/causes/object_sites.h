/*
 * Sites that also say what the threads waited on. Each belongs to a plain site, which is the one
 * that sums, queues and pools go by.
 */
#pragma once

#include "model/object_ranks.h"
#include "waits/causes/cast.h"

/* `object` may be of any pool. NULL gives `plain` itself. */
struct site *site_with_object(struct cast *cast, struct site *plain, const struct object *object);

/* Counts `ns` for the objects of a sleeper and of its hops. */
void rank_objects(struct object_ranks *ranks, const struct site *site, const struct trail *trail,
		  uint64_t ns);
/* These put OTHER_OBJECTS in the place of each object that the closed ranks show to be slight. */
struct site *site_unless_slight(struct cast *cast, const struct object_ranks *ranks,
				struct site *site);
struct trail *trail_unless_slight(struct cast *cast, const struct object_ranks *ranks,
				  struct trail *trail);

/* Whether threads at the two may be waiting for the same thing. Takes NULL. */
static inline bool sites_agree(const struct site *a, const struct site *b)
{
	return a == b || (a && b && a->plain == b->plain && (!a->object || !b->object));
}
