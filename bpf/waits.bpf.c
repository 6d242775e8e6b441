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
 * has no waker.
 *
 * The hooks run from before `window_start` to after `window_end`, and count what lies between.
 * Iterators add the waits that were under way at either edge.
 */
#include "waits/running.h"
#include "waits/totals.h"

/* With a share of 1 in N, a thread that waits at most once in N times this keeps all stacks. */
#define CALM_NS 1000000ULL

/* Set by the loader: how many of ALL_WAITS get stacks. */
__u32 stack_share = ALL_WAITS;
/* Set by the loader: a wait that began before this is too long to be left to chance. */
__u64 stalled_before;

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

/* Whether the wait that is about to begin matters, if only to explain others'. */
static __always_inline bool admit(struct thread *thread, struct task_struct *task, bool traced,
				  __u32 state)
{
	thread->counted = traced && wait_wanted(task, state);
	if (waits.hops && traced)
		thread->reach = waits.hops + 1;
	return waits.hops || thread->counted;
}

static __always_inline bool gets_stacks(const struct thread *thread, const struct sleeper *sleeper)
{
	return waits.hops ? thread->reach : !sleeper->idle;
}

/* The exchange orders the sleeper's description before it, for an iterator on another CPU. */
static __always_inline void start_clock(struct thread *thread, struct task_struct *task, __u64 now,
					__u32 state)
{
	thread->cpu_time = task->se.sum_exec_runtime;
	now &= ~FOUND_ASLEEP;
	thread->began = now;
	if (state == TASK_RUNNING)
		join_queue(thread, task, now);
	else
		thread->runnable_at = 0;
	__sync_lock_test_and_set(&thread->since, now);
}

static __always_inline __u64 place_of(const struct pt_regs *regs)
{
	__u64 registers[REGISTER_COUNT];

	arch_read_main_registers(regs, registers);
	return mix(registers[REGISTER_PC], registers[REGISTER_SP]);
}

/* Whether chance leaves this wait without stacks. */
static __always_inline bool draws_blank(struct thread *thread, __u64 now)
{
	__u32 share = stack_share;

	if (share >= ALL_WAITS || (now - thread->began) * share >= CALM_NS * ALL_WAITS)
		return false;
	thread->sleepers[0].drawn = true;
	if (bpf_get_prandom_u32() % ALL_WAITS < share)
		return false;
	thread->sleepers[0].user_stack = STACK_SKIPPED;
	return true;
}

static __always_inline void begin_wait(void *ctx, struct thread *thread, struct task_struct *task,
				       __u32 state, __u64 now)
{
	const struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	struct sleeper *sleeper = &thread->sleepers[0];

	describe_sleeper(sleeper, task, state, NULL);
	if (gets_stacks(thread, sleeper) && !draws_blank(thread, now)) {
		if (waits.kernel_stacks)
			sleeper->kernel_stack =
				kernel_stack(ctx, locate_stack(ctx, task, regs),
					     state ? SITE_BLOCKED : SITE_PREEMPTED, false);
		if (waits.user_stacks && place_of(regs) != thread->birthplace)
			sleeper->user_stack = user_stack(
				task, regs, (struct copy_purpose){ task->pid, ROLE_SLEEPER }, true);
	}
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
	if (context && context->softirq && !context->delivering) {
		waker->softirq = context->softirq - 1;
		return WAKE_SOFTIRQ;
	}
	if (!current->pid || !(on_task_stack || (context && context->delivering)))
		return WAKE_IRQ;
	read_ids(current, &waker->pid, &waker->tid);
	copy_comm(waker->name, current);
	return WAKE_TASK;
}

/* Stacks spread to wakers, and to whom a user thread wakes: that may be a request. */
static __always_inline void spread_reach(struct thread *wakee, struct thread *waker, bool forwards)
{
	if (wakee->reach > waker->reach + 1)
		waker->reach = wakee->reach - 1;
	else if (forwards && waker->reach > wakee->reach + 1)
		wakee->reach = waker->reach - 1;
}

static __always_inline void follow_waker(struct thread *thread, struct task_struct *wakee,
					 struct task_struct *current)
{
	struct thread *waker = thread->waker.source == WAKE_TASK ? known_thread(current) : NULL;
	struct history *history = waker ? history_of(current) : NULL;

	if (waker)
		spread_reach(thread, waker, !(current->flags & PF_KTHREAD));
	if (history && !(wakee->flags & PF_KTHREAD))
		history->delivered = true;
	explain_wait(thread, history_of(wakee), history);
}

static __always_inline bool waker_wanted(struct thread *thread, struct task_struct *wakee)
{
	__u64 since = thread->since;
	__u32 state = wakee->__state;

	if (since && thread->sleepers[bounded(since, 2)].user_stack == STACK_SKIPPED)
		return false;
	return waits.hops || ((since || target_thread(wakee)) && wait_wanted(wakee, state) &&
			      !is_idle_wait(wakee, state));
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *wakee)
{
	struct thread *thread = known_thread(wakee);
	struct task_struct *current = thread ? bpf_get_current_task_btf() : NULL;
	struct kernel_scratch *scratch;
	const struct pt_regs *regs;
	struct waker *waker;

	/* A thread that wakes itself stays on the CPU; only then can interrupts be on here. */
	if (!thread || wakee == current)
		return 0;
	waker = &thread->waker;
	*waker = (struct waker){};
	if (!waker_wanted(thread, wakee))
		return 0;
	regs = (void *)bpf_task_pt_regs(current);
	scratch = locate_stack(ctx, current, regs);
	waker->source = identify_waker(current, scratch && scratch->on_task_stack, waker);
	if (waits.hops)
		follow_waker(thread, wakee, current);
	if (waits.hops && !thread->reach)
		return 0;
	/* Taken even under -U, for the loader to find interrupts in. */
	waker->kernel_stack =
		kernel_stack(ctx, scratch, waker->source,
			     waker->source != WAKE_TASK || (scratch && !scratch->on_task_stack));
	if (waits.user_stacks && waker->pid && current->tgid != observer.tgid)
		waker->user_stack = user_stack(
			current, regs, (struct copy_purpose){ wakee->pid, ROLE_WAKER }, false);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
	struct thread *thread = known_thread(task);

	if (!thread)
		return 0;
	if (thread->since && !thread->runnable_at)
		join_queue(thread, task, bpf_ktime_get_ns());
	else /* it never came to block */
		thread->waker.source = WAKE_UNKNOWN;
	return 0;
}

/* Loaded only to follow wakers. No scheduler lock is held here. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(watch_on_fork, struct task_struct *parent, struct task_struct *child)
{
	struct thread *from = known_thread(parent), *to = watch_thread(child);

	if (from && to)
		spread_reach(to, from, !(parent->flags & PF_KTHREAD));
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_new_thread, struct task_struct *task)
{
	struct task_struct *creator = bpf_get_current_task_btf();
	struct thread *traced = target_thread(task);
	struct thread *thread = waits.hops ? known_thread(task) : traced;
	__u64 place;

	if (!thread)
		return 0;
	place = place_of((void *)bpf_task_pt_regs(task));
	if (place != place_of((void *)bpf_task_pt_regs(creator)))
		thread->birthplace = place;
	if (!admit(thread, task, traced, TASK_RUNNING))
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
	struct thread *arriving = known_thread(next), *traced, *leaving;
	__u64 now = 0;

	cpu_context_reset();
	if (arriving && arriving->since) {
		now = bpf_ktime_get_ns();
		end_wait(arriving, history_of(next), now, 0);
	} else if (waits.wall && arriving) {
		arriving->running_since = 0;
	}
	traced = target_thread(prev);
	leaving = waits.hops && !traced ? known_thread(prev) : traced;
	if (!leaving)
		return 0;
	now = now ?: bpf_ktime_get_ns();
	if (leaving->since)
		end_wait(leaving, history_of(prev), now, run_unseen(leaving, prev));
	if (leaving->generation != generation) {
		leaving->generation = generation;
		leaving->sleepers[0].cgroup = 0;
	}
	if (waits.wall && traced)
		end_run(traced, prev, now);
	if (prev_state & TASK_DEAD)
		return 0;
	/* A pending signal cancels the sleep, which not every kernel shows in prev_state. */
	if (preempt || prev->__state == TASK_RUNNING)
		prev_state = TASK_RUNNING;
	if (admit(leaving, prev, traced, prev_state))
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

static __always_inline void describe_resting(struct thread *thread, struct task_struct *task,
					     __u32 state)
{
	struct sleeper *sleeper = &thread->sleepers[FOUND_ASLEEP];

	describe_sleeper(sleeper, task, state, &iterator_walker);
	if (gets_stacks(thread, sleeper) && waits.kernel_stacks)
		sleeper->kernel_stack = resting_kernel_stack(task);
	if (gets_stacks(thread, sleeper) && waits.user_stacks)
		sleeper->user_stack = resting_user_stack(
			task, (struct copy_purpose){ task->pid, ROLE_FOUND_ASLEEP });
}

/* At the start: gives a wait to each thread that left the CPU before the hooks were attached. */
SEC("iter.s/task")
int find_sleepers(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread *traced, *thread;
	__u64 switches;
	__u32 state;

	if (!task || task->exit_state)
		return 0;
	traced = target_thread(task);
	thread = waits.hops ? watch_thread(task) : traced;
	if (!thread)
		return 0;
	switches = count_switches(task);
	state = task->__state;
	if (waits.wall && traced && is_on_cpu(task))
		__sync_val_compare_and_swap(&thread->running_since, 0, 1);
	if (thread->since || !admit(thread, task, traced, state) || is_on_cpu(task))
		return 0;
	describe_resting(thread, task, state);
	thread->cpu_time = task->se.sum_exec_runtime;
	__sync_val_compare_and_swap(&thread->since, 0, FOUND_ASLEEP);
	/* If it has run meanwhile, that wait is over, and the hooks have seen all since. */
	if (is_on_cpu(task) || count_switches(task) != switches)
		__sync_val_compare_and_swap(&thread->since, FOUND_ASLEEP, 0);
	else if (task->__state == TASK_RUNNING && !thread->runnable_at)
		join_queue(thread, task, 1);
	return pace(ctx);
}

/*
 * While only a share of waits get stacks: takes those of a busy thread that has stalled. Its wait
 * then gets a waker too, and stands for itself alone.
 */
SEC("iter.s/task")
int find_stalls(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread *thread = task ? known_thread(task) : NULL;
	__u64 since = thread ? *(volatile __u64 *)&thread->since : 0;
	__u32 state;

	/* The mappings that were sent in an earlier pass may have changed. */
	if (!ctx->meta->seq_num)
		iterator_walker.space_sent = (struct space_version){};
	if (!since || (since & FOUND_ASLEEP) || !thread->sleepers[0].drawn ||
	    thread->began >= stalled_before)
		return 0;
	state = thread->sleepers[0].state;
	/* Too late for the waker, or the kernel did not tell of the wait's end. */
	if ((state != TASK_RUNNING && thread->runnable_at) || run_unseen(thread, task))
		return 0;
	describe_resting(thread, task, state);
	__sync_val_compare_and_swap(&thread->since, since, since | FOUND_ASLEEP);
	return pace(ctx);
}

/* At each report: sends the part so far of every wait, and every run, that is under way. */
SEC("iter/task")
int cut_waits(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread *thread = task ? known_thread(task) : NULL;
	__u64 since = thread ? *(volatile __u64 *)&thread->since : 0;

	if (!thread)
		return 0;
	if (since && thread->counted)
		cut_wait(thread, history_of(task), since, run_unseen(thread, task));
	if (counts_running() && target_thread(task))
		cut_run(thread, task);
	return pace(ctx);
}
