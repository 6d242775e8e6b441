/*
 * From an address to its mapping, through a small cache for each address space.
 *
 * Kernels with per-VMA locks count every change to an address space, and the cache holds while the
 * count stands. On others it holds for one walk. Either way it is never stale.
 */
#pragma once

#include "sched.h"
#include "unwind/images.h"
#include "unwind/known_areas.h"
#include "unwind/residents.h"

#define SPACE_SLOTS 64
#define SPACE_MAPPINGS 8

struct space {
	struct space_version version;
	__u64 added;
	/* These two last as long as the version's id. */
	struct resident resident;
	bool has_answer; /* from the map `residents` */
	struct mapping mappings[SPACE_MAPPINGS];
};

DEFINE_MAP(spaces, BPF_MAP_TYPE_PERCPU_ARRAY, SPACE_SLOTS, __u32, struct space);

static __always_inline bool kernel_counts_changes(void)
{
	return bpf_core_field_exists(((struct mm_struct___seqcount *)0)->mm_lock_seq.sequence) ||
	       bpf_core_field_exists(((struct mm_struct *)0)->mm_lock_seq);
}

static __always_inline __u64 count_changes(const struct mm_struct *mm, __u64 previous)
{
	const struct mm_struct___seqcount *newer = (const void *)mm;

	if (bpf_core_field_exists(newer->mm_lock_seq.sequence))
		return newer->mm_lock_seq.sequence;
	if (bpf_core_field_exists(mm->mm_lock_seq))
		return mm->mm_lock_seq;
	return previous + 1;
}

static __always_inline bool same_version(const struct space_version *a,
					 const struct space_version *b)
{
	return a->id == b->id && a->changes == b->changes;
}

/* The memory of an mm_struct is soon used again, but not by the same exec of the same process. */
static __always_inline void enter_space(struct walker *walker, struct task_struct *task,
					struct mm_struct *mm)
{
	struct space_version old = walker->space;

	walker->task = (__u64)task;
	walker->mm = (__u64)mm;
	barrier(); /* read back from memory, the pointer is a number to the verifier */
	walker->space.id =
		mix(mix(mix(0, walker->mm), task->group_leader->start_time), task->self_exec_id);
	walker->space.changes = (__u32)count_changes(mm, old.changes) | (__u64)generation << 32;
	if (!same_version(&old, &walker->space)) {
		walker->here.size = walker->before.size = 0;
		walker->script.layout.kind = walker->script.layout.on_stack = RUNTIME_NONE;
	}
}

static __always_inline bool holds(const struct mapping *mapping, __u64 address)
{
	return address - mapping->start < mapping->size;
}

static __always_inline bool enter_area(struct walker *walker, __u64 address)
{
	if (!describe_area(walker) || !holds(&walker->found, address))
		return false;
	walker->here = walker->found;
	return true;
}

/* A second try, as another thread may be shifting the slots of the very node that is read. */
static __always_inline bool find_in_tree(struct walker *walker, __u64 address)
{
	for (int tries = 0; tries < 2; tries++) {
		if (maple_seek(&walker->areas, walker->mm, address) &&
		    enter_area(walker, address)) {
			if (!kernel_counts_changes())
				remember_area(walker);
			return true;
		}
		if (!kernel_counts_changes() && recall_area_at(walker, address) &&
		    enter_area(walker, address))
			return true;
	}
	return false;
}

/* Makes the mapping of `address` the walker's `here`. False if there is no code there. */
__noinline int enter_mapping(struct walker *walker, __u64 address)
{
	struct space *space;

	if (!walker)
		return false;
	space = array_at(&spaces, walker->space.id % SPACE_SLOTS);
	if (!space)
		return false;
	if (!same_version(&space->version, &walker->space)) {
		if (space->version.id != walker->space.id)
			space->resident.image = space->has_answer = false;
		space->version = walker->space;
		space->added = 0;
	}
	if (stacks.runtimes && space->resident.image && !walker->script.layout.kind)
		use_resident(walker, &space->resident);
	walker->before = walker->here;
	for (__u64 i = 0; i < SPACE_MAPPINGS && i < space->added; i++) {
		if (holds(&space->mappings[i], address) &&
		    !(stacks.self_check && walker->memory.uncached)) {
			walker->here = space->mappings[i];
			return true;
		}
	}
	if (!find_in_tree(walker, address))
		return false;
	if (has_runtimes() && !space->resident.image)
		look_for_resident(walker, &space->resident);
	if (!walker->memory.uncached)
		space->mappings[bounded(space->added++, SPACE_MAPPINGS)] = walker->here;
	return true;
}
