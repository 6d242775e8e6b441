/* What the scheduler knows of a run on the CPU whose start the hooks did not see. */
#pragma once

#include "lib/base.h"
#include "sched.h"
#include "slice.h"

/* It takes CONFIG_SCHED_INFO and CONFIG_FAIR_GROUP_SCHED, which distributions set. */
static __always_inline bool kernel_dates_runs(void)
{
	return bpf_core_field_exists(((struct cfs_rq___slice *)0)->rq) &&
	       bpf_core_field_exists(((struct sched_info___slice *)0)->last_arrival);
}

/*
 * Of the run that the task is in, or of its last. Only the fair class marks a run's start in
 * prev_sum_exec_runtime, so for a real-time or sched_ext task the sums take in earlier runs too.
 * Every class leaves the end in exec_start, on a clock that falls behind by interrupts and stolen
 * time, also while the task sleeps. Each way can thus make the run too long, and the shorter holds.
 */
static __always_inline __u64 length_of_last_run(const struct task_struct *task)
{
	const struct task_struct___slice *timed = (const void *)task;
	__u64 by_sums = BPF_CORE_READ(timed, se.sum_exec_runtime) -
			BPF_CORE_READ(timed, se.prev_sum_exec_runtime);
	__u64 end = BPF_CORE_READ(timed, se.exec_start);
	const struct rq___slice *queue;
	__s64 by_clock;

	/* The fair class may clear the end when the task moves to another CPU. */
	if (!kernel_dates_runs() || !end)
		return by_sums;
	queue = BPF_CORE_READ(timed, se.cfs_rq, rq);
	by_clock = (__s64)(end + BPF_CORE_READ(queue, clock) - BPF_CORE_READ(queue, clock_task) -
			   BPF_CORE_READ(timed, sched_info.last_arrival));
	return min(by_sums, (__u64)max(by_clock, 0));
}

/* When a task last left the CPU, or about now if it is on one, by the scheduler's own clock. */
static __always_inline __u64 end_of_last_run(struct task_struct *task)
{
	return task->sched_info.last_arrival + length_of_last_run(task);
}

/* When a wait began that the hooks did not see begin, as length_of_last_run() allows; else 0. */
static __always_inline __u64 estimate_start(struct task_struct *task)
{
	const struct task_struct___slice *own = (const void *)bpf_get_current_task_btf();
	__u64 now = bpf_ktime_get_ns();
	__s64 age;

	if (!kernel_dates_runs() || !task->sched_info.last_arrival)
		return 0;
	age = (__s64)(BPF_CORE_READ(own, se.cfs_rq, rq, clock) - end_of_last_run(task));
	return now - min((__u64)max(age, 0), now - 1);
}
