/* What is kept for each thread, and the settings that all parts of the waits object read. */
#pragma once

#include "abi/waits.h"
#include "lib/target_mark.h"

/* Who described a wait. Each has a struct sleeper of its own, as a thread may run meanwhile. */
enum author {
	BY_HOOK,
	BY_ITERATOR,
	AUTHORS,
};

/*
 * The right to count a wait. A hook and an iterator may both try, and whoever swaps the claim away
 * has it. So it is one word, of the time from which the wait is uncounted and of its author.
 */
typedef __u64 wait_claim;

#define NO_CLAIM 0ULL

static __always_inline wait_claim claim_of(__u64 uncounted_from, enum author author)
{
	return (uncounted_from & ~1ULL) | author;
}

static __always_inline __u64 claim_start(wait_claim claim)
{
	return claim & ~1ULL;
}

static __always_inline enum author claim_author(wait_claim claim)
{
	return claim & 1;
}

/* What the journal's next entry needs besides the sums. See struct journal_entry. */
struct journal_notes {
	__u64 task; /* its struct task_struct */
	__u64 argument, limit, titled_at;
	__u32 switches, waker_switches, incarnation, waker_incarnation;
	__u32 pid, tid, spot, holder;
	__u16 queue_cpu, flags, waker_flags;
	__u8 execs;
	bool delivered;
};

/* See waits/reach.h. */
struct loan {
	__u32 until;
	__u8 waits, hops, count;
};

#define SPOTS 4

/* See waits/passes.h. */
struct spot {
	__u64 first, last; /* the first is 0 once the journal has them */
	__u64 told; /* the last visit that the journal has, or will have as a wait */
	__u32 id;
	bool in_epoll;
};

/* The kernel's own sums when the last wait began, beside `cpu_time`. See waits/pauses.h. */
struct kernel_sums {
	__u64 delay; /* on run queues; once that wait has ended, with its part */
	__u64 ran_at; /* when it ended; 0 if that is not known */
	__u32 switches, sleeps;
};

struct thread {
	struct target_mark mark;
	wait_claim claim; /* NO_CLAIM unless it is waiting */
	__u64 began; /* for -m and -M, which judge the whole wait */
	__u64 runnable_at; /* 0 while blocked */
	__u64 running_since; /* from when its time on the CPU is uncounted; swapped like a claim */
	__u64 birthplace; /* where a new thread starts on its empty stack; 0 for a fork */
	__u64 cpu_time; /* the scheduler's count, when the wait began */
	__u64 queue, queue_throttled_ns; /* its cfs_rq and that one's clock, on becoming runnable */
	__u64 ask_name_at; /* see waits/thread_names.h */
	__u32 began_in_tick;
	__u32 generation; /* in which its cgroup was announced */
	__u32 era; /* up to which it has been caught up */
	__u32 drawn_in[AUTHORS]; /* the epoch in which each last drew a sleep to have a user stack
				  */
	bool counted; /* false for a wait that is followed only to explain others' */
	bool in_reach; /* with a journal: the wait has stacks, and so has its waker */
	struct waker waker;
	struct sleeper sleepers[AUTHORS];
	__u64 ending_object; /* set with `waker`: what only the end of the wait has shown */
	struct journal_notes notes;
	struct loan loan;
	struct kernel_sums sums;
	struct spot spots[SPOTS];
};

const volatile struct waits_config waits = {};

/* For lib/context.h. */
#define TIMES_INTERRUPTS waits.causes
static __always_inline void count_interrupt_time(__u64 ns);

#include "lib/cgroup.h"
#include "lib/context.h"
#include "lib/last_run.h"
#include "lib/target.h"
#include "unwind/kernel.h"
#include "unwind/user.h"
#include "waits/thread_names.h"

/* Set by the loader. */
__u64 window_start = ~0ULL, window_end = ~0ULL;
__u64 cut_at; /* the last report's end */
__u64 epoch; /* its lowest bit: the loader switches it, and drains the other half in peace */
__u32 era; /* the number of pauses that have ended */

/* How far our clock is ahead of the scheduler's, and when that was last looked at. */
__u64 clock_lead, clocks_compared_at;

static __always_inline bool has_pauses(void)
{
	return waits.pauses && kernel_dates_runs();
}

/* Whether what is known of the thread dates from before a pause. */
static __always_inline bool is_behind(const struct thread *thread)
{
	return has_pauses() && thread && thread->era != era;
}

static __always_inline void note_kernel_sums(struct thread *thread, struct task_struct *task)
{
	thread->cpu_time = task->se.sum_exec_runtime;
	if (!has_pauses())
		return;
	thread->sums = (struct kernel_sums){ .delay = task->sched_info.run_delay,
					     .switches = count_switches(task),
					     .sleeps = task->nvcsw };
	thread->era = era;
}

/* For an iterator, under which the hooks may change it at any time. */
static __always_inline wait_claim read_claim(const struct thread *thread)
{
	return thread ? *(volatile const wait_claim *)&thread->claim : NO_CLAIM;
}

static __always_inline const struct sleeper *sleeper_of(const struct thread *thread,
							wait_claim claim)
{
	return &thread->sleepers[bounded(claim_author(claim), AUTHORS)];
}

static __always_inline bool has_journal(void)
{
	return waits.journal;
}

/* A byte of output lets the loader empty the ring buffer before an iterator's next task. */
static __always_inline int pace(struct bpf_iter__task *ctx)
{
	static const char byte;

	bpf_seq_write(ctx->meta->seq, &byte, sizeof(byte));
	return 0;
}

/* For an iterator. A wakeup that is half done has ended the sleep, and overwritten its state. */
static __always_inline __u32 state_found(const struct task_struct *task)
{
	__u32 state = task->__state;

	return state == TASK_WAKING ? TASK_RUNNING : state;
}

static __always_inline bool is_idle_wait(struct task_struct *task, __u32 state)
{
	return waits.hide_idle && (task->flags & PF_KTHREAD) &&
	       (state & (TASK_INTERRUPTIBLE | TASK_NOLOAD | TASK_PARKED));
}

static __always_inline void read_ids(struct task_struct *task, __u32 *pid, __u32 *tid)
{
	*pid = observer.level ? observed_pid(task) : task->tgid;
	*tid = observer.level ? observed_tid(task) : task->pid;
}

static __always_inline void copy_comm(void *to, struct task_struct *task)
{
	const __u64 *words = (const void *)task->comm;

	((__u64 *)to)[0] = words[0];
	((__u64 *)to)[1] = words[1];
}

/* This CPU's walker, if it has just walked the sleeper's stack through a runtime; else NULL. */
static __always_inline struct walker *walker_with_scripts(const struct sleeper *sleeper)
{
	struct walker *walker;

	if (!has_runtimes() || sleeper->user_stack == STACK_NONE)
		return NULL;
	walker = array_at(&walkers, 0);
	return walker && walker->script.now ? walker : NULL;
}

/* A process's first thread keeps the program's name. */
static __always_inline void tend_script_name(struct thread *thread, const struct sleeper *sleeper,
					     struct walker *walker)
{
	if (walker && walker->script.identity && sleeper->pid != sleeper->tid &&
	    walker->script.now >= thread->ask_name_at)
		thread->ask_name_at = ask_for_script_name(walker, walker->script.now);
}

/* All but its stacks. `walker` is scratch space, and NULL for this CPU's. */
static __always_inline void describe_sleeper(struct sleeper *sleeper, struct task_struct *task,
					     __u32 state, struct walker *walker)
{
	struct kernfs_node *cgroup = task->cgroups->dfl_cgrp->kn;
	__u64 id = cgroup->id;

	if (sleeper->cgroup != id) {
		walker = walker ?: array_at(&walkers, 0);
		if (walker && announce_cgroup(&walker->cgroup, id,
					      (__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp, kn)))
			sleeper->cgroup = id;
	}
	read_ids(task, &sleeper->pid, &sleeper->tid);
	copy_comm(sleeper->comm, task);
	sleeper->state = state;
	sleeper->kind = ROW_WAIT;
	sleeper->idle = is_idle_wait(task, state);
	sleeper->throttled = sleeper->drawn = false;
	sleeper->user_stack = sleeper->kernel_stack = STACK_NONE;
	if (waits.objects)
		sleeper->object = 0;
}
