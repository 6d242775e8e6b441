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
 *
 * To follow waits beyond their first waker, every thread is watched, and each wait is also written
 * to a journal. Without one, all of that is dead code to the verifier.
 */
#include "objects/ending.h"
#include "objects/runtime_lock.h"
#include "waits/goroutines.h"
#include "waits/iterators.h"
#include "waits/jobs.h"
#include "waits/looks.h"
#include "waits/samples.h"
#include "waits/titles.h"
#include "waits/totals.h"
#include "waits/waker.h"

/* With a share of 1 in N, a thread that waits at most once in N times this keeps all stacks. */
#define CALM_NS 1000000ULL
/* So many of a thread's first waits do too, as a short life has too few to draw from. */
#define FIRST_WAITS 16

/* Set by the loader: how many of ALL_WAITS get stacks. */
__u32 stack_share = ALL_WAITS;

/* For kernel_stack(). A waker's site is its enum wake_source. */
enum {
	SITE_BLOCKED = 16,
	SITE_PREEMPTED
};

/* The exchange orders the sleeper's description before it, for an iterator on another CPU. */
static __always_inline void start_clock(struct thread *thread, struct task_struct *task, __u64 now,
					__u32 state)
{
	note_kernel_sums(thread, task);
	/* A claim rounds its time, and all three must agree to the nanosecond. */
	now = claim_start(claim_of(now, BY_HOOK));
	thread->began = now;
	if (waits.objects)
		thread->began_in_tick = bpf_jiffies64();
	if (state == TASK_RUNNING)
		join_queue(thread, task, now);
	else
		thread->runnable_at = 0;
	__sync_lock_test_and_set(&thread->claim, claim_of(now, BY_HOOK));
}

static __always_inline __u64 place_of(const struct pt_regs *regs)
{
	__u64 registers[REGISTER_COUNT];

	arch_read_main_registers(regs, registers);
	return mix(registers[REGISTER_PC], registers[REGISTER_SP]);
}

/* Whether chance leaves this wait without stacks. */
static __always_inline bool draws_blank(struct thread *thread, struct task_struct *task, __u64 now)
{
	bool preempted = thread->sleepers[BY_HOOK].state == TASK_RUNNING;
	__u32 share = stack_share;

	if (share >= ALL_WAITS || (now - thread->began) * share >= CALM_NS * ALL_WAITS ||
	    (preempted ? task->nivcsw : task->nvcsw) <= FIRST_WAITS)
		return false;
	thread->sleepers[BY_HOOK].drawn = true;
	/* Between pauses a thread has few waits to draw from, and each report needs one. */
	if (has_pauses() && thread->sleepers[BY_HOOK].state &&
	    thread->drawn_in[BY_HOOK] != (__u32)epoch) {
		thread->drawn_in[BY_HOOK] = epoch;
		return false;
	}
	if (bpf_get_prandom_u32() % ALL_WAITS < share)
		return false;
	thread->sleepers[BY_HOOK].user_stack = STACK_SKIPPED;
	return true;
}

/* Stacks that the loader has yet to finish share one allowance of new objects. */
static __always_inline __u64 allowance_of(const struct sleeper *sleeper)
{
	return mix(sleeper->kernel_stack, is_copy(sleeper->user_stack) ? 0 : sleeper->user_stack) |
	       1;
}

/*
 * For a sleeper whose stack has just been walked. Returns whether it waits for a runtime's lock,
 * which is made of several futexes, or of one for each waiter.
 */
__noinline int note_scripts(struct thread *thread)
{
	struct sleeper *sleeper;
	struct walker *walker;
	__u64 holder;

	if (!thread)
		return false;
	sleeper = &thread->sleepers[BY_HOOK];
	walker = walker_with_scripts(sleeper);
	tend_script_name(thread, sleeper, walker);
	if (!walker || !walker->script.lock || !sleeper->state)
		return false;
	if (!waits.causes && !waits.objects)
		return true;
	holder = runtime_lock_holder(walker);
	thread->notes.argument = walker->script.lock;
	thread->notes.holder = holder && waits.causes ? observed_tid((const void *)holder) : 0;
	if (thread->notes.holder)
		gil_set_holder(thread, thread->notes.holder);
	if (waits.objects)
		sleeper->object = runtime_lock_object(walker, holder, allowance_of(sleeper));
	return true;
}

static __always_inline void begin_wait(void *ctx, struct thread *thread, struct task_struct *task,
				       __u32 state, __u64 now)
{
	const struct pt_regs *regs = registers_of(task);
	struct sleeper *sleeper = &thread->sleepers[BY_HOOK];

	describe_sleeper(sleeper, task, state, NULL);
	if (!gets_stacks(thread, sleeper))
		return start_clock(thread, task, now, state);
	if (waits.causes)
		send_title_if_due(thread, task, now);
	/* Where a thread happened to be preempted says nothing of why it had to wait. */
	if (waits.only_causes && !state)
		return start_clock(thread, task, now, state);
	/* It costs little, and tells the kind of wait, so it is not left to chance. */
	if (waits.kernel_stacks)
		sleeper->kernel_stack = kernel_stack(ctx, locate_stack(ctx, task, regs),
						     state ? SITE_BLOCKED : SITE_PREEMPTED, false);
	if (!draws_blank(thread, task, now)) {
		if (waits.user_stacks && place_of(regs) != thread->birthplace)
			sleeper->user_stack =
				user_stack(task, regs, NULL,
					   (struct copy_purpose){ task->pid, ROLE_SLEEPER }, true);
		if (!(walker_with_scripts(sleeper) && note_scripts(thread)) && waits.objects)
			sleeper->object = own_object(state, allowance_of(sleeper));
	}
	start_clock(thread, task, now, state);
}

/* A frame of its own leaves room in the caller's for a stack walk. */
static __noinline void follow_waker(struct thread *thread, struct task_struct *wakee,
				    struct task_struct *current)
{
	struct thread *waker = thread->waker.source == WAKE_TASK ? known_thread(current) : NULL;

	note_waker(thread, wakee, current);
	if (!waker)
		return;
	end_missed_wait(waker, current);
	if (!(wakee->flags & PF_KTHREAD))
		waker->notes.delivered = true;
	if (thread->counted && thread->claim && !(thread->notes.waker_flags & ENTRY_KILLED))
		blame(thread->waker.pid);
	lend_reach(thread, waker, current, waker->notes.flags & ENTRY_TRACED);
}

/*
 * Whether the waker cannot be an interrupt that only its stack would show. One that comes during a
 * system call has a stack of its own, except on its way out, where it wakes only kernel threads.
 */
static __always_inline bool is_beyond_doubt(const struct waker *waker,
					    const struct kernel_scratch *scratch,
					    struct task_struct *wakee)
{
	return waker->source == WAKE_TIMER ||
	       (waker->source == WAKE_TASK && scratch && (int)scratch->syscall >= 0 &&
		!(wakee->flags & PF_KTHREAD));
}

static __always_inline bool waker_wanted(struct thread *thread, struct task_struct *wakee)
{
	wait_claim claim = thread->claim;
	__u32 state = wakee->__state;

	if (claim && sleeper_of(thread, claim)->user_stack == STACK_SKIPPED)
		return false;
	return has_journal() || ((claim || target_thread(wakee)) && wait_wanted(wakee, state) &&
				 !is_idle_wait(wakee, state));
}

static __always_inline bool row_names_waker(const struct thread *thread)
{
	return !waits.causes ||
	       (!waits.only_causes && thread->counted && !thread->sleepers[BY_HOOK].idle);
}

static __always_inline void note_ending_object(struct thread *thread, struct task_struct *wakee,
					       struct task_struct *current)
{
	wait_claim claim = thread->claim;
	const struct sleeper *sleeper = sleeper_of(thread, claim);
	bool asleep = claim && sleeper->state != TASK_RUNNING;
	/* The kernel ticks at least 100 times a second, and its count is cheaper than the clock. */
	bool may_be_long = asleep && thread->began_in_tick != (__u32)bpf_jiffies64();

	thread->ending_object = ending_object(
		wakee, current, thread->waker.source == WAKE_TASK, asleep ? sleeper->object : 0,
		may_be_long ? max(thread->began, 1) : 0, allowance_of(sleeper));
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
	if (waits.objects)
		thread->ending_object = 0;
	if (!waker_wanted(thread, wakee))
		return 0;
	regs = registers_of(current);
	scratch = locate_stack(ctx, current, regs);
	waker->source = identify_waker(current, scratch && scratch->on_task_stack, waker);
	if (has_journal())
		follow_waker(thread, wakee, current);
	if (waits.causes && waker->tid && (current->flags & PF_WQ_WORKER))
		journal_job(thread, wakee, current);
	if (has_journal() && !thread->in_reach)
		return 0;
	if (waits.objects)
		note_ending_object(thread, wakee, current);
	if (!row_names_waker(thread) && is_beyond_doubt(waker, scratch, wakee))
		return 0;
	/* Taken even under -U, for the loader to find interrupts in. */
	waker->kernel_stack =
		kernel_stack(ctx, scratch, waker->source,
			     waker->source != WAKE_TASK || (scratch && !scratch->on_task_stack));
	if (waits.user_stacks && row_names_waker(thread) && waker->pid &&
	    current->tgid != observer.tgid)
		waker->user_stack =
			user_stack(current, regs, wakee,
				   (struct copy_purpose){ wakee->pid, ROLE_WAKER }, false);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
	struct thread *thread = known_thread(task);

	if (!thread)
		return 0;
	if (thread->claim && !thread->runnable_at)
		join_queue(thread, task, bpf_ktime_get_ns());
	else /* it never came to block */
		thread->waker.source = WAKE_UNKNOWN;
	return 0;
}

/*
 * Loaded to follow wakers, or for a child that may become a target in a pause. No scheduler lock is
 * held here.
 */
SEC("tp_btf/task_newtask")
int LIFE_PROG(watch_on_fork, struct task_struct *child)
{
	struct task_struct *parent = bpf_get_current_task_btf();
	struct thread *from = known_thread(parent), *to = watch_thread(child);

	if (has_pauses() && to) {
		to->sums.ran_at = bpf_ktime_get_ns();
		to->era = era;
	}
	if (!has_journal() || !from || !to)
		return 0;
	from->notes.delivered = true;
	lend_reach(to, from, parent,
		   (from->notes.flags & ENTRY_TRACED) || is_blamed(observed_pid(parent)));
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int LIFE_PROG(on_new_thread, struct task_struct *task)
{
	struct task_struct *creator = bpf_get_current_task_btf();
	struct thread *traced = target_thread(task);
	struct thread *thread = has_journal() ? known_thread(task) : traced;
	__u64 place;

	if (!thread)
		return 0;
	place = place_of(registers_of(task));
	if (place != place_of(registers_of(creator)))
		thread->birthplace = place;
	if (!admit(thread, task, traced, TASK_RUNNING))
		return 0;
	describe_sleeper(&thread->sleepers[BY_HOOK], task, TASK_NEW, NULL);
	thread->sleepers[BY_HOOK].kernel_stack = STACK_NEW_THREAD;
	thread->waker.source = WAKE_TASK;
	read_ids(creator, &thread->waker.pid, &thread->waker.tid);
	copy_comm(thread->waker.name, creator);
	if (has_journal()) {
		note_waker(thread, task, creator);
		gets_stacks(thread, &thread->sleepers[BY_HOOK]);
	}
	start_clock(thread, task, bpf_ktime_get_ns(), TASK_RUNNING);
	return 0;
}

/* Returns the time, or 0 if it had no need of that. */
static __always_inline __u64 switch_in(struct task_struct *task)
{
	struct thread *thread = known_thread(task);
	__u64 now = 0;

	if (is_behind(thread))
		catch_up_at_switch(thread, task, POSTURE_READY);
	if (thread && thread->claim) {
		now = bpf_ktime_get_ns();
		end_wait(thread, now, 0);
		return now;
	}
	if (waits.causes) {
		now = bpf_ktime_get_ns();
		journal_arrival(task, now);
	}
	if (waits.wall && thread)
		thread->running_since = 0;
	return now;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next,
	     unsigned int prev_state)
{
	struct thread *traced, *leaving;
	__u64 now;

	cpu_context_reset();
	now = switch_in(next);
	traced = target_thread(prev);
	leaving = has_journal() && !traced ? known_thread(prev) : traced;
	if (!leaving)
		return 0;
	if (is_behind(leaving)) {
		catch_up_at_switch(leaving, prev, POSTURE_LEAVING);
		now = 0;
	}
	now = now ?: bpf_ktime_get_ns();
	compare_clocks(prev, now);
	if (leaving->claim)
		end_wait(leaving, now, run_unseen(leaving, prev));
	if (leaving->generation != generation) {
		leaving->generation = generation;
		leaving->sleepers[BY_HOOK].cgroup = 0;
	}
	if (waits.wall && traced)
		end_run(traced, prev, now);
	if (prev_state & TASK_DEAD) {
		if (has_journal())
			journal_exit(leaving, prev, now);
		return 0;
	}
	/* A pending signal cancels the sleep, which not every kernel shows in prev_state. */
	if (preempt || prev->__state == TASK_RUNNING)
		prev_state = TASK_RUNNING;
	if (waits.passes && traced) {
		note_spot(traced, prev, prev_state, now);
		if (has_passes(traced))
			journal_passes(traced, now, PASSES_APART_NS);
	}
	if (admit(leaving, prev, traced, prev_state))
		begin_wait(ctx, leaving, prev, prev_state, now);
	return 0;
}
