#include "out/diff.h"

#include <inttypes.h>

#include "base/cleanup.h"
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
			vec_push(&changes,
				 (struct change){ .slice = sample->slice, .node = sample->node });
		change = &changes.at[changes.len - 1];
		*(sample->in_base ? &change->base_ns : &change->ns) += sample->slice.ns;
	}
	flame_free(&flame);
	vec_sort(&changes, largest_either_way);
	*left_out = top && changes.len > top ? changes.len - top : 0;
	changes.len -= *left_out;
	vec_sort(&changes, grown_first);
	return changes;
}

size_t profile_keep_changes(struct profile *profile, struct profile *base, size_t top)
{
	cleanup_with(flame_free) struct flame flame;
	struct profile kept[2] = { *profile, *base };
	autofree bool *keeps = NULL;
	size_t dropped;
	change_list changes = profile_changes(profile, top, &dropped);

	flame_build(&flame, profile);
	keeps = xcalloc(flame.nodes.len, sizeof(*keeps));
	vec_each(change, &changes)
		keeps[change->node] = true;
	kept[0].rows = kept[1].rows = NULL;
	vec_each(sample, &flame.samples) {
		const struct wait_times times = slice_times(&sample->slice);

		if (keeps[sample->node])
			profile_add(&kept[sample->in_base], &sample->slice.row->who, &times);
		else
			wait_times_add(&kept[sample->in_base].left_out, &times);
	}
	profile_clear(profile);
	profile_clear(base);
	*profile = kept[0];
	*base = kept[1];
	vec_free(&changes);
	return dropped;
}
