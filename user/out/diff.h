/* What changed between a profile's base and itself. Paths of the same names are one; ids differ. */
#pragma once

#include "model/profile.h"

struct change {
	struct slice slice; /* one of those on the path */
	uint64_t ns, base_ns;
	uint32_t node; /* where the path ends in the profile's flame tree */
};

typedef VEC(struct change) change_list;

static inline int64_t change_ns(const struct change *change)
{
	return (int64_t)(change->ns - change->base_ns);
}

/*
 * The `top` paths that changed most either way, or all for 0; what grew most comes first. The
 * caller frees the list.
 */
change_list profile_changes(const struct profile *profile, size_t top, size_t *left_out);
/* Drops all other paths from a profile and from `base`, which is its base. Returns how many. */
size_t profile_keep_changes(struct profile *profile, struct profile *base, size_t top);
