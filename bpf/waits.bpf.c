/*
 * Where threads wait, and who wakes them.
 *
 *	sched_switch (out)   sched_waking     sched_wakeup   sched_switch (in)
 *	the sleeper's stacks  the waker's stacks    |               the sums
 *	        |<------------- blocked ----------->|<-- run queue -->|
 *
 * sched_waking runs in the waker's context, so the waker is taken there. It can come before the
 * switch that it undoes, or for a thread that never leaves the CPU, so the last one wins, and is
 * forgotten only once it has had its effect. A preempted thread is on the run queue throughout and
 *has no waker.
 *
 * The hooks run from before `window_start` to after `window_end`, and count what lies between.
 * Iterators add the waits that were under way at either edge.
 */
#include "abi/waits.h"
#include "lib/target_mark.h"

/* The lowest bit of `since`: the wait began before the trace, and its sleeper is sleepers[1]. */
#define FOUND_ASLEEP 1ULL

struct thread {
	struct target_mark mark;
	/* From when the wait is uncounted; 0 if none. Whoever counts it swaps this atomically. */
	__u64 since;
	__u64 began; /* for -m and -M, which judge the whole wait */
	__u64 runnable_at; /* 0 while blocked */
	__u64 birthplace; /* where a new thread starts on its empty stack; 0 for a fork */
	__u64 cpu_time; /* the scheduler's count, when the wait began */
	struct waker waker;
	/* The iterator has one of its own, as the thread may run while it is being filled. */
	struct sleeper sleepers[2];
};

#include "lib/context.h"
#include "lib/target.h"
#include "unwind/kernel.h"
#include "unwind/user.h"
#include "waits/totals.h"

/* For kernel_stack(). A waker's site is its enum wake_source. */
enum {
	SITE_BLOCKED = 16,
	SITE_PREEMPTED
};

static __always_inline bool state_wanted(__u32 state)
{
	/* An idle kernel thread has the D bit too, but is not what --state 2 asks for. */
	if (state & TASK_NOLOAD)
		state &= ~TASK_UNINTERRUPTIBLE;
	return !waits.by_state || (waits.state_mask ? state & waits.state_mask : !state);
}

static __always_inline bool wait_wanted(struct task_struct *task, __u32 state)
{
	return (task->flags & PF_KTHREAD ? waits.kernel_threads : waits.user_threads) &&
	       state_wanted(state);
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

/* All but its stacks. `walker` is scratch space, and NULL for this CPU's. */
static __always_inline void describe_sleeper(struct sleeper *sleeper, struct task_struct *task,
					     __u32 state, struct walker *walker)
{
	struct kernfs_node *cgroup = task->cgroups->dfl_cgrp->kn;
	__u64 id = cgroup->id;

	if (sleeper->cgroup != id &&
	    announce_cgroup(walker ?: array_at(&walkers, 0), id,
			    (__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp, kn)))
		sleeper->cgroup = id;
	read_ids(task, &sleeper->pid, &sleeper->tid);
	copy_comm(sleeper->comm, task);
	sleeper->state = state;
	sleeper->idle = is_idle_wait(task, state);
	sleeper->user_stack = sleeper->kernel_stack = STACK_NONE;
}

/* The exchange orders the sleeper's description before it, for an iterator on another CPU. */
static __always_inline void start_clock(struct thread *thread, struct task_struct *task, __u64 now,
					__u32 state)
{
	thread->cpu_time = task->se.sum_exec_runtime;
	now &= ~FOUND_ASLEEP;
	thread->began = now;
	thread->runnable_at = state == TASK_RUNNING ? now : 0;
	__sync_lock_test_and_set(&thread->since, now);
}

static __always_inline __u64 place_of(const struct pt_regs *regs)
{
	__u64 registers[REGISTER_COUNT];

	arch_read_main_registers(regs, registers);
	return mix(registers[REGISTER_PC], registers[REGISTER_SP]);
}

static __always_inline void begin_wait(void *ctx, struct thread *thread, struct task_struct *task,
				       __u32 state, __u64 now)
{
	const struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	struct sleeper *sleeper = &thread->sleepers[0];

	describe_sleeper(sleeper, task, state, NULL);
	if (waits.kernel_stacks && !sleeper->idle)
		sleeper->kernel_stack = kernel_stack(ctx, locate_stack(ctx, task, regs),
						     state ? SITE_BLOCKED : SITE_PREEMPTED, false);
	if (waits.user_stacks && !sleeper->idle && place_of(regs) != thread->birthplace)
		sleeper->user_stack =
			user_stack(task, regs, (struct ticket){ task->pid, ROLE_SLEEPER }, true);
	start_clock(thread, task, now, state);
}

/* Zero, unless the kernel did not run us when it switched the thread in: some skip events. */
static __always_inline __u64 run_unseen(const struct thread *thread, struct task_struct *task)
{
	return task->se.sum_exec_runtime - thread->cpu_time;
}

/* Some interrupts have no tracepoint. They are known by their stack, here or in the loader. */
static __always_inline enum wake_source identify_waker(struct task_struct *current,
						       bool on_task_stack, struct waker *waker)
{
	struct cpu_context *context = cpu_context();

	if (context && in_timer(context))
		return WAKE_TIMER;
	if (context && context->irq_name) {
		bpf_probe_read_kernel_str(waker->name, sizeof(waker->name), context->irq_name);
		return WAKE_IRQ;
	}
	if (context && context->softirq) {
		waker->softirq = context->softirq - 1;
		return WAKE_SOFTIRQ;
	}
	if (!current->pid || !on_task_stack)
		return WAKE_IRQ;
	read_ids(current, &waker->pid, &waker->tid);
	copy_comm(waker->name, current);
	return WAKE_TASK;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *wakee)
{
	struct thread *thread = known_thread(wakee);
	struct task_struct *current = thread ? bpf_get_current_task_btf() : NULL;
	struct kernel_scratch *scratch;
	const struct pt_regs *regs;
	struct waker *waker;
	__u32 state;

	/* A thread that wakes itself stays on the CPU; only then can interrupts be on here. */
	if (!thread || wakee == current)
		return 0;
	waker = &thread->waker;
	*waker = (struct waker){};
	state = wakee->__state;
	if (!thread->since && !target_thread(wakee))
		return 0;
	if (!wait_wanted(wakee, state) || is_idle_wait(wakee, state))
		return 0;
	regs = (void *)bpf_task_pt_regs(current);
	scratch = locate_stack(ctx, current, regs);
	waker->source = identify_waker(current, scratch && scratch->on_task_stack, waker);
	/* Taken even under -U, for the loader to find interrupts in. */
	waker->kernel_stack = kernel_stack(ctx, scratch, waker->source, waker->source != WAKE_TASK);
	if (waits.user_stacks && waker->pid && current->tgid != observer.tgid)
		waker->user_stack =
			user_stack(current, regs, (struct ticket){ wakee->pid, ROLE_WAKER }, false);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
	struct thread *thread = known_thread(task);

	if (!thread)
		return 0;
	if (thread->since && !thread->runnable_at)
		thread->runnable_at = bpf_ktime_get_ns();
	else /* it never came to block */
		thread->waker.source = WAKE_UNKNOWN;
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_new_thread, struct task_struct *task)
{
	struct task_struct *creator = bpf_get_current_task_btf();
	struct thread *thread = target_thread(task);
	__u64 place;

	if (!thread)
		return 0;
	place = place_of((void *)bpf_task_pt_regs(task));
	if (place != place_of((void *)bpf_task_pt_regs(creator)))
		thread->birthplace = place;
	if (!wait_wanted(task, TASK_RUNNING))
		return 0;
	describe_sleeper(&thread->sleepers[0], task, TASK_NEW, NULL);
	thread->sleepers[0].kernel_stack = STACK_NEW_THREAD;
	thread->waker.source = WAKE_TASK;
	read_ids(creator, &thread->waker.pid, &thread->waker.tid);
	copy_comm(thread->waker.name, creator);
	start_clock(thread, task, bpf_ktime_get_ns(), TASK_RUNNING);
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next,
	     unsigned int prev_state)
{
	struct thread *arriving = known_thread(next), *leaving;
	__u64 now = 0;

	cpu_context_reset();
	if (arriving && arriving->since) {
		now = bpf_ktime_get_ns();
		end_wait(arriving, next->pid, now, 0);
	}
	leaving = target_thread(prev);
	if (!leaving)
		return 0;
	now = now ?: bpf_ktime_get_ns();
	if (leaving->since)
		end_wait(leaving, prev->pid, now, run_unseen(leaving, prev));
	if (prev_state & TASK_DEAD)
		return 0;
	/* A pending signal cancels the sleep, which not every kernel shows in prev_state. */
	if (preempt || prev->__state == TASK_RUNNING)
		prev_state = TASK_RUNNING;
	if (wait_wanted(prev, prev_state))
		begin_wait(ctx, leaving, prev, prev_state, now);
	return 0;
}

/* A byte of output lets the loader empty the ring buffer before the next task. */
static __always_inline int pace(struct bpf_iter__task *ctx)
{
	static const char byte;

	bpf_seq_write(ctx->meta->seq, &byte, sizeof(byte));
	return 0;
}

/* At the start: gives a wait to each thread that left the CPU before the hooks were attached. */
SEC("iter.s/task")
int find_sleepers(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct sleeper *sleeper;
	struct thread *thread;
	__u64 switches;
	__u32 state;

	thread = task && !task->exit_state ? target_thread(task) : NULL;
	if (!thread)
		return 0;
	switches = count_switches(task);
	state = task->__state;
	if (thread->since || is_on_cpu(task) || !wait_wanted(task, state))
		return 0;
	sleeper = &thread->sleepers[FOUND_ASLEEP];
	describe_sleeper(sleeper, task, state, &iterator_walker);
	if (!sleeper->idle && waits.kernel_stacks)
		sleeper->kernel_stack = resting_kernel_stack(task);
	if (!sleeper->idle && waits.user_stacks)
		sleeper->user_stack =
			resting_user_stack(task, (struct ticket){ task->pid, ROLE_FOUND_ASLEEP });
	thread->cpu_time = task->se.sum_exec_runtime;
	__sync_val_compare_and_swap(&thread->since, 0, FOUND_ASLEEP);
	/* If it has run meanwhile, that wait is over, and the hooks have seen all since. */
	if (is_on_cpu(task) || count_switches(task) != switches)
		__sync_val_compare_and_swap(&thread->since, FOUND_ASLEEP, 0);
	else if (task->__state == TASK_RUNNING && !thread->runnable_at)
		thread->runnable_at = 1;
	return pace(ctx);
}

/* At each report: sends the part so far of every wait that is under way. */
SEC("iter/task")
int cut_waits(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread *thread = task ? known_thread(task) : NULL;
	__u64 since = thread ? *(volatile __u64 *)&thread->since : 0;

	if (!since)
		return 0;
	cut_wait(thread, task->pid, since, run_unseen(thread, task));
	return pace(ctx);
}
