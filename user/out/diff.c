#include "out/diff.h"

#include <inttypes.h>

#include "base/util.h"
#include "out/flame.h"

static int largest_either_way(const void *a, const void *b)
{
	return compare(imaxabs(change_ns(b)), imaxabs(change_ns(a)));
}

static int grown_first(const void *a, const void *b)
{
	return compare(change_ns(b), change_ns(a));
}

change_list profile_changes(const struct profile *profile, size_t top, size_t *left_out)
{
	change_list changes = {};
	struct flame flame;

	flame_build(&flame, profile);
	vec_each(sample, &flame.samples) {
		struct change *change;

		if (!changes.len || sample->node != sample[-1].node)
			vec_push(&changes, (struct change){ .share = sample->share });
		change = &changes.at[changes.len - 1];
		*(sample->in_base ? &change->base_ns : &change->ns) += sample->share.ns;
	}
	flame_free(&flame);
	vec_sort(&changes, largest_either_way);
	*left_out = top && changes.len > top ? changes.len - top : 0;
	changes.len -= *left_out;
	vec_sort(&changes, grown_first);
	return changes;
}
