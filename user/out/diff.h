/* What changed between a profile's base and itself. Paths of the same names are one; ids differ. */
#pragma once

#include "model/profile.h"

struct change {
	struct share share; /* one of those on the path */
	uint64_t ns, base_ns;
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
