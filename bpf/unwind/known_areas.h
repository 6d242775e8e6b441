/*
 * The areas of code that walks have found, for the moments when the tree does not lead to them.
 *
 * Kernels without per-VMA locks rebuild the tree in place, as they expect no reader without the
 * lock. The areas themselves stay where they are, so their addresses are kept here, for all CPUs.
 * What an area maps is always read from the area.
 */
#pragma once

#include "unwind/walker.h"

#define KNOWN_SPACES 64
#define KNOWN_AREAS 16

struct known_areas {
	__u64 added;
	struct known_area {
		__u64 key; /* of the address space and the area's start */
		__u64 area;
	} all[KNOWN_AREAS];
};

DEFINE_MAP(known_areas, BPF_MAP_TYPE_ARRAY, KNOWN_SPACES, __u32, struct known_areas);

/* Keeps the area at the walker's cursor, in the place of any earlier one with the same start. */
__noinline int remember_area(struct walker *walker)
{
	struct known_areas *known;
	__u64 key;

	if (!walker)
		return 0;
	known = array_at(&known_areas, walker->space.id % KNOWN_SPACES);
	if (!known)
		return 0;
	key = mix(walker->space.id, walker->found.start);
	for (int i = 0; i < KNOWN_AREAS; i++) {
		if (known->all[i].key != key)
			continue;
		if (known->all[i].area != walker->areas.entry)
			known->all[i].area = walker->areas.entry;
		return 0;
	}
	known->all[bounded(known->added++, KNOWN_AREAS)] =
		(struct known_area){ key, walker->areas.entry };
	return 0;
}

/*
 * Puts the cursor at the known area of that number, if a writer has the address space. At other
 * times the tree is right, and what it lacks has been unmapped.
 */
__noinline int recall_area(struct walker *walker, __u64 number)
{
	const struct vm_area_struct *area;
	const struct known_areas *known;
	const struct mm_struct *mm;

	if (!walker)
		return false;
	known = array_at(&known_areas, walker->space.id % KNOWN_SPACES);
	mm = (const void *)walker->mm;
	if (!known || !bpf_core_field_exists(mm->mmap_lock.count) ||
	    !(BPF_CORE_READ(mm, mmap_lock.count.counter) & RWSEM_WRITER_LOCKED))
		return false;
	number = bounded(number, KNOWN_AREAS);
	walker->areas.entry = known->all[number].area;
	area = (const void *)walker->areas.entry;
	return known->all[number].key == mix(walker->space.id, BPF_CORE_READ(area, vm_start));
}

__noinline int recall_area_at(struct walker *walker, __u64 address)
{
	for (int i = 0; walker && i < KNOWN_AREAS; i++) {
		const struct vm_area_struct *area;

		if (!recall_area(walker, i))
			continue;
		area = (const void *)walker->areas.entry;
		if (BPF_CORE_READ(area, vm_start) <= address &&
		    address < BPF_CORE_READ(area, vm_end))
			return true;
	}
	return false;
}
