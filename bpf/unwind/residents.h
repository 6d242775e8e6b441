/* Which language runtime an address space has, if any. The loader lists those that it knows. */
#pragma once

#include "lib/announce.h"
#include "unwind/walker.h"

struct runtime_table runtimes;

/* By the id of a process's anonymous image: the loader's answer for a walk that met its code. */
DEFINE_MAP(residents, BPF_MAP_TYPE_LRU_HASH, MAX_RESIDENTS, __u64, struct resident);

static __always_inline bool has_runtimes(void)
{
	return stacks.runtimes && runtimes.count;
}

/* Gives the walker the resident's layout, unless the loader has since dropped that. */
__noinline int use_resident(struct walker *walker, struct resident *resident)
{
	const struct runtime_layout *layout;

	if (!walker || !resident)
		return 0;
	layout = &runtimes.slots[bounded(resident->slot, MAX_RUNTIMES)].layout;
	if (layout->image != resident->image) {
		resident->image = 0;
		return 0;
	}
	walker->script.layout = *layout;
	walker->script.bias = resident->bias;
	walker->script.space = walker->space.id | IMAGE_ANONYMOUS;
	return 0;
}

/* For a space without a resident: makes it the runtime in the mapping `here`, if that has one. */
__noinline int look_for_resident(struct walker *walker, struct resident *resident)
{
	__u64 i = 0;

	if (!walker || !resident)
		return 0;
	while (i < MAX_RUNTIMES && runtimes.slots[i].layout.image != walker->here.image)
		i++;
	if (i == MAX_RUNTIMES || !runtimes.slots[bounded(i, MAX_RUNTIMES)].layout.kind)
		return 0;
	resident->image = walker->here.image;
	resident->bias = runtime_bias(&runtimes.slots[bounded(i, MAX_RUNTIMES)], &walker->here);
	resident->slot = i;
	return use_resident(walker, resident);
}
