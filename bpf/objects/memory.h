/* The cgroup whose memory limit a thread waits for. */
#pragma once

#include "memcg.h"
#include "objects/search.h"

/* No limit is as many pages as this, and the absence of one is more. */
#define UNLIMITED_PAGES (1ULL << 46)
/* A cgroup with less than this part of its limit to spare has lost pages to it. */
#define NEARLY_FULL_PART 8

struct memory_search {
	const struct mem_cgroup *at, *tightest;
	__s64 room, limit; /* in pages, of the tightest */
};

static long look_at_memory_limit(__u32 depth, struct memory_search *walk)
{
	const struct mem_cgroup *group = walk->at;
	__u64 high = BPF_CORE_READ(group, memory.high), most = BPF_CORE_READ(group, memory.max);
	__s64 limit = min(high, most), room = limit - BPF_CORE_READ(group, memory.usage.counter);

	if (limit && (__u64)limit < UNLIMITED_PAGES && (!walk->tightest || room < walk->room)) {
		walk->tightest = group;
		walk->room = room;
		walk->limit = limit;
	}
	walk->at = (const void *)BPF_CORE_READ(group, css.parent);
	return !walk->at;
}

static __always_inline const struct mem_cgroup *memory_cgroup_of(const struct task_struct *task)
{
	const struct css_set *set = BPF_CORE_READ(task, cgroups);

	return (const void *)read_word(
		(const void *)set + bpf_core_field_offset(set->subsys) +
		8 * bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
}

/*
 * A writer is paused by the stricter of two controls, the machine's and its cgroup's, which are
 * both on its stack.
 */
__noinline int is_paused_by_cgroup(struct object_search *search, __u64 address)
{
	const struct mem_cgroup *group = (const void *)address;
	const struct dirty_throttle_control *own, *global;
	__u64 start;

	if (!search || !bpf_core_field_exists(struct dirty_throttle_control, gdtc))
		return false;
	start = read_outer_stack(search);
	for (int tries = 0; tries < MOST_LOOKALIKES; tries++) {
		__u32 word = find_on_stack(search, (__u64)&group->cgwb_domain);

		if (word == SEARCHED_STACK_WORDS)
			break;
		own = container_by_core(start + word * 8ULL, struct dirty_throttle_control, dom);
		global = BPF_CORE_READ(own, gdtc);
		if ((__u64)global - start < sizeof(search->stack))
			return BPF_CORE_READ(own, pos_ratio) < BPF_CORE_READ(global, pos_ratio) ||
			       !BPF_CORE_READ(global, pos_ratio);
	}
	return false;
}

/* The kernel marks refaults and the sleep for memory.high, if it keeps pressure figures. */
static __always_inline bool is_stalled_for_memory(const struct task_struct *task)
{
	return bpf_core_field_exists(task->in_memstall) &&
	       BPF_CORE_READ_BITFIELD_PROBED(task, in_memstall);
}

/* NULL if the thread waits for no cgroup's limit, but for the machine's, say. */
static __always_inline const struct mem_cgroup *limiting_cgroup(struct object_search *search)
{
	const struct task_struct *task = searched_task(search);
	const void *reclaim = BPF_CORE_READ(task, reclaim_state);
	bool stalled = is_stalled_for_memory(task);
	struct memory_search walk = {};
	const struct scan_control *scan;
	const struct mem_cgroup *own;

	if (reclaim) {
		scan = container_by_core(reclaim, struct scan_control, reclaim_state);
		return BPF_CORE_READ(scan, target_mem_cgroup);
	}
	if (!stalled && !(search->call == CALL_WRITE && search->state == TASK_KILLABLE &&
			  BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait)))
		return NULL;
	walk.at = own = memory_cgroup_of(task);
	bpf_loop(MAX_PATH_STEPS, look_at_memory_limit, &walk, 0);
	if (!walk.tightest)
		return NULL;
	if (stalled)
		return walk.room * NEARLY_FULL_PART < walk.limit ? walk.tightest : NULL;
	return is_paused_by_cgroup(search, (__u64)own) ? walk.tightest : NULL;
}

__noinline int name_memory_limit(struct object_search *search)
{
	const struct mem_cgroup *group;
	const struct kernfs_node *node;

	if (!search || !bpf_core_field_exists(struct mem_cgroup, memory))
		return 0;
	group = limiting_cgroup(search);
	if (!group)
		return 0;
	node = BPF_CORE_READ(group, css.cgroup, kn);
	if (!is_new_object(search, OBJECT_CGROUP, BPF_CORE_READ(node, id)))
		return 0;
	search->record.facts.form = NAME_PATH;
	read_cgroup_path(&search->record.path, (__u64)node);
	return announce_object(search);
}
