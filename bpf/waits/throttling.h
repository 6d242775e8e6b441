/*
 * Tells a wait for a cgroup's CPU limit from a wait for a busy CPU. No tracepoint does, but each
 * cgroup's queue on each CPU has a clock that runs while it, or an ancestor, is throttled.
 */
#pragma once

#include "waits/thread.h"

/* Shorter stays on a run queue are not worth a look. */
#define LEAST_THROTTLE_NS 200000

static __always_inline bool kernel_throttles(void)
{
	return bpf_core_field_exists(((struct cfs_rq *)0)->throttled_clock_pelt_time);
}

static __always_inline void join_queue(struct thread *thread, struct task_struct *task, __u64 now)
{
	thread->runnable_at = now;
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
