/* The waits that are under way where the hooks begin, come back or end, and those that last. */
#pragma once

#include "waits/admission.h"
#include "waits/passes.h"
#include "waits/pauses.h"
#include "waits/running.h"

/* Set by the loader: a wait that began before this is too long to be left to chance. */
__u64 stalled_before;

#define FOUND_ONE_IN 4

/* What costs most, as the loader has to finish it. */
static __always_inline void take_user_side(struct sleeper *sleeper, struct task_struct *task,
					   __u32 state)
{
	if (waits.user_stacks)
		sleeper->user_stack = resting_user_stack(
			task, (struct copy_purpose){ task->pid, ROLE_FOUND_ASLEEP });
	if (waits.objects)
		sleeper->object = resting_object(task, state);
}

/* Returns whether the wait gets stacks. Of those, it takes only the kernel's. */
static __always_inline bool describe_resting(struct thread *thread, struct task_struct *task,
					     __u32 state)
{
	struct sleeper *sleeper = &thread->sleepers[BY_ITERATOR];

	describe_sleeper(sleeper, task, state, &iterator_walker);
	if (!gets_stacks(thread, sleeper))
		return false;
	if (waits.kernel_stacks)
		sleeper->kernel_stack = resting_kernel_stack(task);
	return true;
}

/* For a wait that has been described since the thread's count of switches was `switches`. */
static __always_inline void claim_resting(struct thread *thread, struct task_struct *task,
					  __u64 switches, __u64 since)
{
	wait_claim claim = claim_of(since, BY_ITERATOR);
	bool claimed = __sync_val_compare_and_swap(&thread->claim, NO_CLAIM, claim) == NO_CLAIM;

	/* If it has run meanwhile, that wait is over, and the hooks have seen all since. */
	if (is_on_cpu(task) || count_switches(task) != switches)
		__sync_val_compare_and_swap(&thread->claim, claim, NO_CLAIM);
	else if ((claimed && thread->sleepers[BY_ITERATOR].state == TASK_RUNNING) ||
		 (task->__state == TASK_RUNNING && !thread->runnable_at))
		join_queue(thread, task, max(since, 1));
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
	thread = has_journal() ? watch_thread(task) : traced;
	if (!thread)
		return 0;
	switches = count_switches(task);
	state = state_found(task);
	if (waits.wall && traced && is_on_cpu(task))
		__sync_val_compare_and_swap(&thread->running_since, 0, 1);
	if (thread->claim || !admit(thread, task, traced, state) || is_on_cpu(task))
		return 0;
	if (describe_resting(thread, task, state))
		take_user_side(&thread->sleepers[BY_ITERATOR], task, state);
	if (waits.passes && traced)
		note_spot(thread, task, state, 1);
	if (waits.causes && !thread->began)
		thread->began = estimate_start(task);
	note_kernel_sums(thread, task);
	claim_resting(thread, task, switches, 0);
	return pace(ctx);
}

/* Catches a thread up after a pause. The wait that it is in has no user stack yet. */
static __noinline void find_again(struct thread *thread, struct task_struct *task)
{
	struct sleeper *sleeper = &thread->sleepers[BY_ITERATOR];
	__u64 switches = count_switches(task), since;
	enum posture posture = posture_of(task);
	__u32 state = posture == POSTURE_ASLEEP ? state_found(task) : TASK_RUNNING;
	bool traced;

	since = claim_start(catch_up(thread, task, posture, &iterator_walker.cgroup));
	if (!since || posture == POSTURE_RUNNING || task->exit_state)
		return;
	traced = target_thread(task);
	if (count_switches(task) != switches || !admit(thread, task, traced, state))
		return;
	if (describe_resting(thread, task, state)) {
		sleeper->user_stack = STACK_SKIPPED;
		sleeper->drawn = true;
	}
	if (waits.passes && traced)
		note_spot(thread, task, state, since);
	if (thread->claim)
		return;
	thread->began = since;
	thread->runnable_at = 0;
	claim_resting(thread, task, switches, since);
}

/*
 * Whether a wait that began in a pause gets a user stack at once. A thread's first in each epoch
 * does, as a report can only estimate from its own.
 */
static __always_inline bool draws_stack(struct thread *thread, wait_claim claim)
{
	if (claim_author(claim) != BY_ITERATOR || !thread->sleepers[BY_ITERATOR].state ||
	    (thread->drawn_in[BY_ITERATOR] == (__u32)epoch && bpf_get_prandom_u32() % FOUND_ONE_IN))
		return false;
	thread->drawn_in[BY_ITERATOR] = epoch;
	return true;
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
	bool was_behind = is_behind(thread), stalled;
	wait_claim claim;
	__u32 state;

	/* The mappings that were sent in an earlier pass may have changed. */
	if (!ctx->meta->seq_num)
		iterator_walker.space_sent = (struct space_version){};
	if (was_behind)
		find_again(thread, task);
	claim = read_claim(thread);
	stalled = claim && thread->began < stalled_before;
	if (!claim || !sleeper_of(thread, claim)->drawn ||
	    !(stalled || (was_behind && draws_stack(thread, claim))))
		return was_behind && ring_above(1) ? pace(ctx) : 0;
	state = sleeper_of(thread, claim)->state;
	/* Too late for the waker, or the kernel did not tell of the wait's end. */
	if ((state != TASK_RUNNING && thread->runnable_at) || run_unseen(thread, task))
		return 0;
	if (claim_author(claim) == BY_ITERATOR ?
		    thread->sleepers[BY_ITERATOR].user_stack == STACK_SKIPPED :
		    describe_resting(thread, task, state))
		take_user_side(&thread->sleepers[BY_ITERATOR], task, state);
	thread->sleepers[BY_ITERATOR].drawn = !stalled;
	__sync_val_compare_and_swap(&thread->claim, claim,
				    claim_of(claim_start(claim), BY_ITERATOR));
	return pace(ctx);
}

/* At each report: sends the part so far of every wait, and every run, that is under way. */
SEC("iter/task")
int cut_waits(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread *thread = task ? known_thread(task) : NULL;
	wait_claim claim = read_claim(thread);

	if (!thread)
		return 0;
	if (claim && thread->counted)
		cut_wait(thread, claim, run_unseen(thread, task));
	if (counts_running() && target_thread(task))
		cut_run(thread, task);
	return pace(ctx);
}

/* At each report, with a journal: tells of the waits in reach that are under way. */
SEC("iter/task")
int list_waits(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct thread *thread = task ? known_thread(task) : NULL;
	wait_claim claim = read_claim(thread);

	if (!claim || !thread->in_reach || sleeper_of(thread, claim)->user_stack == STACK_SKIPPED)
		return 0;
	list_wait(thread, claim, run_unseen(thread, task));
	return pace(ctx);
}
