/*
 * Tells a wait for a cgroup's CPU limit from a wait for a busy CPU. No tracepoint does, but each
 * cgroup's queue on each CPU has a clock that runs while it, or an ancestor, is throttled.
 */
#pragma once

#include "abi/journal.h"
#include "waits/thread.h"

/* Shorter stays on a run queue are not worth a look. */
#define LEAST_THROTTLE_NS 200000
#define NO_QUOTA (~0ULL)

static __always_inline bool kernel_throttles(void)
{
	return bpf_core_field_exists(((struct cfs_rq *)0)->throttled_clock_pelt_time);
}

static __always_inline void join_queue(struct thread *thread, struct task_struct *task, __u64 now)
{
	thread->runnable_at = now;
	if (has_journal())
		thread->notes.queue_cpu = task->wake_cpu;
	if (kernel_throttles()) {
		const struct cfs_rq *queue = task->se.cfs_rq;

		thread->queue = (__u64)queue;
		thread->queue_throttled_ns = queue->throttled_clock_pelt_time;
	}
}

static __always_inline bool was_throttled(const struct thread *thread, __u64 runq_ns)
{
	const struct cfs_rq *queue = (const void *)thread->queue;

	if (runq_ns < LEAST_THROTTLE_NS || !kernel_throttles() || !queue)
		return false;
	/* The clock is brought up to date only when the throttling ends. */
	return BPF_CORE_READ(queue, throttle_count) ||
	       BPF_CORE_READ(queue, throttled_clock_pelt_time) - thread->queue_throttled_ns >
		       runq_ns / 2;
}

struct limit_search {
	const struct sched_entity *entity;
	const struct cgroup *found;
	__u64 latest;
};

/* A throttled queue stops the clocks of all below it at the same moment, so the topmost wins. */
static long look_at_limit(__u32 depth, struct limit_search *search)
{
	const struct sched_entity *entity = search->entity;
	const struct cfs_rq *queue = BPF_CORE_READ(entity, cfs_rq);
	const struct task_group *group = BPF_CORE_READ(queue, tg);
	__u64 stopped_at = BPF_CORE_READ(queue, throttled_clock_pelt);

	if (!group)
		return 1;
	if (BPF_CORE_READ(group, cfs_bandwidth.quota) != NO_QUOTA &&
	    BPF_CORE_READ(group, cfs_bandwidth.nr_throttled) && stopped_at >= search->latest) {
		search->found = BPF_CORE_READ(group, css.cgroup);
		search->latest = stopped_at;
	}
	search->entity = BPF_CORE_READ(entity, parent);
	return 0;
}

/* Announces the cgroup whose limit last stopped `task`, and returns its id; 0 if there is none. */
__noinline __u64 find_limit(struct walker *walker, __u64 task)
{
	struct limit_search search = { .entity = &((const struct task_struct *)task)->se };
	const struct cgroup *cgroup;
	__u64 id;

	if (!waits.causes || !walker || !kernel_throttles())
		return 0;
	bpf_loop(MAX_CGROUP_DEPTH, look_at_limit, &search, 0);
	cgroup = search.found;
	if (!cgroup)
		return 0;
	id = limit_id(BPF_CORE_READ(cgroup, root, hierarchy_id), BPF_CORE_READ(cgroup, kn, id));
	return announce_cgroup(&walker->cgroup, id, (__u64)BPF_CORE_READ(cgroup, kn)) ? id : 0;
}
