/*
 * Writes the journal. Each CPU has a ring of entries of its own, which the loader reads in place,
 * so an entry costs neither a lock nor a call. Only hooks that run with interrupts off write to it.
 */
#pragma once

#include <asm-generic/poll.h>

#include "abi/journal.h"
#include "waits/gil.h"
#include "waits/thread.h"

/* The loader sizes both for the CPUs that there are. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct journal_entry);
} journal SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct journal_cursor);
} journal_cursors SEC(".maps");

/* An entry that is being written. */
struct draft {
	struct journal_cursor *cursor;
	struct journal_entry *entry;
};

static __always_inline struct journal_cursor *own_cursor(void)
{
	return array_at(&journal_cursors, bpf_get_smp_processor_id());
}

/* False if the journal is full. The entry still holds what an earlier one did. */
static __always_inline bool begin_entry(struct draft *draft, enum entry_kind kind, __u64 now)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct journal_cursor *cursor = array_at(&journal_cursors, cpu);
	struct journal_entry *entry;

	if (!cursor || window_start == ~0ULL)
		return false;
	if (cursor->written - *(volatile __u64 *)&cursor->read >= cursor->size) {
		cursor->dropped++;
		return count_loss(LOSS_JOURNAL_FULL);
	}
	entry = array_at(&journal, cursor->first + (cursor->written & (cursor->size - 1)));
	if (!entry)
		return false;
	entry->kind = kind;
	entry->cpu = cpu;
	entry->written = entry->ran = now;
	*draft = (struct draft){ cursor, entry };
	return true;
}

/* For an entry that says who has the CPU from now on. */
static __always_inline void account_for_cpu(struct draft *draft)
{
	draft->entry->idle_from = draft->cursor->idle_from;
	draft->entry->interrupt_ns = min(draft->cursor->interrupt_ns, 0xffffffffULL);
	draft->cursor->idle_from = draft->cursor->interrupt_ns = draft->cursor->in_gap = 0;
}

/* Each quarter of the ring wakes the loader. */
static __always_inline void publish_entry(struct draft *draft)
{
	__u64 written = draft->cursor->written + 1;
	struct record_header call = { .kind = RECORD_JOURNAL_FILLING };

	arch_store_after_others(&draft->cursor->written, written);
	if (!(written & (draft->cursor->size / 4 - 1)))
		send(&call, sizeof(call), true);
}

static __always_inline __u32 incarnation_of(struct task_struct *task)
{
	return task->group_leader->start_time;
}

/* By the first descriptor, as a poll for one connection or one write has no other. */
static __always_inline bool polls_for_output(struct task_struct *task, const struct pt_regs *regs)
{
	struct pollfd first;

	return arch_is_poll(arch_syscall_number(regs)) && task == bpf_get_current_task_btf() &&
	       !bpf_probe_read_user(&first, sizeof(first), (void *)arch_syscall_argument(regs)) &&
	       (first.events & (POLLIN | POLLOUT)) == POLLOUT;
}

/* For the wait that begins. */
static __always_inline void note_for_journal(struct thread *thread, struct task_struct *task,
					     bool traced, __u32 state)
{
	struct journal_notes *notes = &thread->notes;
	const struct pt_regs *regs;

	notes->task = (__u64)task;
	notes->switches = count_switches(task);
	notes->incarnation = incarnation_of(task);
	notes->execs = task->self_exec_id;
	notes->flags =
		(traced ? ENTRY_TRACED : 0) | (task->flags & PF_KTHREAD ? ENTRY_OF_KERNEL : 0);
	notes->argument = notes->holder = 0;
	if (state == TASK_RUNNING || !task->mm)
		return;
	regs = registers_of(task);
	notes->argument = arch_syscall_argument(regs);
	if (notes->delivered)
		notes->flags |= ENTRY_DELIVERED;
	notes->delivered = false;
	if (polls_for_output(task, regs))
		notes->flags |= ENTRY_FOR_OUTPUT;
}

static __always_inline __u16 signal_flags(struct task_struct *task)
{
	__u64 own = task->pending.signal.sig[0];

	if (own & 1ULL << (SIGKILL - 1))
		return ENTRY_KILLED;
	return (own | task->signal->shared_pending.signal.sig[0]) & ~task->blocked.sig[0] ?
		       ENTRY_SIGNALLED :
		       0;
}

static __always_inline void note_waker(struct thread *thread, struct task_struct *wakee,
				       struct task_struct *waker)
{
	thread->notes.waker_switches = count_switches(waker);
	thread->notes.waker_incarnation = incarnation_of(waker);
	thread->notes.waker_flags = signal_flags(wakee);
	if (thread->waker.source == WAKE_TASK && waker->tgid == observer.tgid)
		thread->notes.waker_flags |= ENTRY_BY_OBSERVER;
	if (thread->notes.holder)
		gil_refresh_holder(thread);
}

/* `wait` has the parties of the thread's wait, and `claim` is what the thread had for it. */
static __always_inline void describe_entry(struct journal_entry *entry, const struct thread *thread,
					   const struct wait_total *wait, wait_claim claim,
					   bool counted)
{
	const struct journal_notes *notes = &thread->notes;

	entry->began = thread->began;
	entry->runnable = thread->runnable_at;
	entry->argument = notes->argument;
	entry->limit = wait->sleeper.throttled ? notes->limit : 0;
	entry->switches = notes->switches;
	entry->waker_switches = notes->waker_switches;
	entry->incarnation = notes->incarnation;
	entry->execs = notes->execs;
	entry->waker_incarnation = notes->waker_incarnation;
	entry->queue_cpu = notes->queue_cpu;
	entry->spot = notes->spot;
	entry->flags = notes->flags | (counted && !wait->sleeper.idle ? ENTRY_COUNTED : 0) |
		       (claim_author(claim) == BY_ITERATOR ? ENTRY_FOUND_ASLEEP : 0) |
		       (wait->sleeper.state && wait->waker.source ? notes->waker_flags : 0);
	entry->sleeper = wait->sleeper;
	entry->waker = wait->waker;
	if (waits.causes && wait->waker.source == WAKE_TIMER)
		entry->waker.tid = notes->holder;
}

/* A wait that was drawn to go without stacks gets no entry, so who has the CPU is not known. */
static __always_inline void journal_gap(__u64 now)
{
	struct draft draft = { .cursor = own_cursor() };

	if (!draft.cursor)
		return;
	if (draft.cursor->in_gap) {
		draft.cursor->idle_from = draft.cursor->interrupt_ns = 0;
	} else if (begin_entry(&draft, ENTRY_GAP, now)) {
		account_for_cpu(&draft);
		draft.cursor->in_gap = true;
		publish_entry(&draft);
	}
}

/* The wait ended at `ran`, which lies before `now` if the kernel did not tell of it then. */
static __always_inline void journal_wait(const struct thread *thread, const struct wait_total *wait,
					 wait_claim claim, bool counted, __u64 now, __u64 ran)
{
	struct draft draft;

	if (waits.causes && !waits.only_causes && wait->sleeper.user_stack == STACK_SKIPPED)
		return journal_gap(now);
	if (thread->notes.holder && wait->waker.source == WAKE_TASK)
		gil_set_holder(thread, wait->sleeper.tid);
	if (!begin_entry(&draft, ENTRY_WAIT, now))
		return;
	draft.entry->ran = ran;
	describe_entry(draft.entry, thread, wait, claim, counted);
	account_for_cpu(&draft);
	publish_entry(&draft);
}

/* Only the name and the ids of `task`, which is the CPU's own or about to be. */
static __always_inline void name_in_entry(struct journal_entry *entry, struct task_struct *task)
{
	entry->sleeper = (struct sleeper){};
	read_ids(task, &entry->sleeper.pid, &entry->sleeper.tid);
	copy_comm(entry->sleeper.comm, task);
	use_script_name(entry->sleeper.comm, entry->sleeper.pid, entry->sleeper.tid);
	entry->switches = count_switches(task);
	entry->incarnation = incarnation_of(task);
	entry->execs = task->self_exec_id;
	entry->flags = task->flags & PF_KTHREAD ? ENTRY_OF_KERNEL : 0;
}

/* `next` comes on the CPU, and has no wait to end: it is the idle task, or it is not watched. */
static __always_inline void journal_arrival(struct task_struct *next, __u64 now)
{
	struct draft draft;

	if (!next->pid) {
		draft.cursor = own_cursor();
		if (draft.cursor)
			draft.cursor->idle_from = now;
	} else if (begin_entry(&draft, ENTRY_STRANGER, now)) {
		name_in_entry(draft.entry, next);
		account_for_cpu(&draft);
		publish_entry(&draft);
	}
}

/* In a pid namespace, a thread that has reaped itself has no ids any more. */
static __always_inline void journal_exit(const struct thread *thread, struct task_struct *task,
					 __u64 now)
{
	struct draft draft;

	if (!begin_entry(&draft, ENTRY_EXIT, now))
		return;
	name_in_entry(draft.entry, task);
	if (!draft.entry->sleeper.tid) {
		draft.entry->sleeper.pid = thread->notes.pid;
		draft.entry->sleeper.tid = thread->notes.tid;
	}
	draft.entry->incarnation = thread->notes.incarnation;
	publish_entry(&draft);
}

static __always_inline void journal_sample(const struct sleeper *sleeper, struct task_struct *task,
					   bool traced)
{
	struct draft draft;

	if (!begin_entry(&draft, ENTRY_SAMPLE, bpf_ktime_get_ns()))
		return;
	name_in_entry(draft.entry, task);
	draft.entry->sleeper = *sleeper;
	draft.entry->flags |= traced ? ENTRY_TRACED : 0;
	publish_entry(&draft);
}

/* lib/context.h calls this at the end of each outermost interrupt. */
static __always_inline void count_interrupt_time(__u64 ns)
{
	struct journal_cursor *cursor = own_cursor();

	if (cursor)
		cursor->interrupt_ns += ns;
}
