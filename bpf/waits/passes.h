/*
 * Passes: calls that a thread would wait in if it had no work, and that return at once as it has.
 * Without them, a loop under full load would look like one request that never ends.
 *
 * A spot is the place of a system call in a thread, by its registers, which costs no walk of the
 * stack. Each thread remembers the few at which it last polled or slept. The hook on system calls
 * runs with interrupts on, so it only notes the time. The thread's next switch or sample writes
 * that to the journal, so no absence that is longer than the time between two samples is hidden.
 */
#pragma once

#include "objects/find.h"
#include "waits/journal.h"

/* A switch drops passes that tell no more than this beyond what the journal has. */
#define PASSES_APART_NS 250000

static __always_inline bool is_polling(enum call call)
{
	return call == CALL_POLL || call == CALL_SELECT || call == CALL_EPOLL ||
	       call == CALL_IO_URING;
}

/* 0 for a call in which no thread waits for work. Callers of equal depth differ by descriptor. */
static __always_inline __u32 spot_of(enum call call, const struct pt_regs *regs)
{
	__u64 registers[REGISTER_COUNT];

	if (!is_polling(call) && call != CALL_READ && call != CALL_ON_DESCRIPTOR)
		return 0;
	arch_read_main_registers(regs, registers);
	return mix(mix(registers[REGISTER_PC], registers[REGISTER_SP]),
		   is_polling(call) ? 0 : arch_syscall_argument(regs)) |
	       1;
}

/* With `add`, a new one takes the place of the one that was last passed longest ago. */
static __always_inline struct spot *find_spot(struct thread *thread, __u32 id, bool add)
{
	struct spot *oldest = thread->spots;

	for (int i = 0; i < SPOTS; i++)
		if (thread->spots[i].id == id)
			return &thread->spots[i];
	if (!add)
		return NULL;
	for (int i = 1; i < SPOTS; i++)
		if (thread->spots[i].last < oldest->last)
			oldest = &thread->spots[i];
	*oldest = (struct spot){ .id = id };
	return oldest;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_call, struct pt_regs *regs, long number)
{
	enum call call = arch_call_by_number(number);
	__u32 id = spot_of(call, regs);
	struct thread *thread = id ? known_thread(bpf_get_current_task_btf()) : NULL;
	struct spot *spot;

	if (!thread || !(thread->notes.flags & ENTRY_TRACED))
		return 0;
	spot = find_spot(thread, id, is_polling(call));
	if (!spot)
		return 0;
	spot->in_epoll = call == CALL_EPOLL;
	spot->last = bpf_ktime_get_ns();
	if (!spot->first)
		spot->first = spot->last;
	return 0;
}

/* For the current task, with interrupts off. A function of its own, to spare the walks' stack. */
__noinline int journal_passes(struct thread *thread, __u64 now, __u64 least_ns)
{
	if (!waits.passes || !thread)
		return 0;
	for (int i = 0; i < SPOTS; i++) {
		struct spot *spot = &thread->spots[i];
		struct draft draft;

		if (spot->last - spot->told < least_ns)
			spot->first = 0;
		if (!spot->first || !begin_entry(&draft, ENTRY_PASSES, now))
			continue;
		name_in_entry(draft.entry, bpf_get_current_task_btf());
		draft.entry->began = spot->first;
		draft.entry->runnable = spot->last;
		draft.entry->spot = spot->id;
		draft.entry->flags |= spot->in_epoll ? ENTRY_IN_EPOLL : 0;
		publish_entry(&draft);
		spot->told = spot->last;
		spot->first = 0;
	}
	return 0;
}

static __always_inline bool has_passes(const struct thread *thread)
{
	__u64 any = 0;

	for (int i = 0; i < SPOTS; i++)
		any |= thread->spots[i].first;
	return any;
}

/* For a task that is in a wait, or about to be. The call that waits is no pass. */
static __always_inline void note_spot(struct thread *thread, struct task_struct *task, __u32 state,
				      __u64 now)
{
	const struct pt_regs *regs = registers_of(task);
	__u32 id = state & TASK_INTERRUPTIBLE ? spot_of(call_of(task, regs), regs) : 0;
	struct spot *spot = id ? find_spot(thread, id, true) : NULL;

	thread->notes.spot = id;
	if (spot && (!spot->first || spot->first == spot->last ||
		     spot->last - spot->told < PASSES_APART_NS)) {
		spot->first = 0;
		spot->last = spot->told = now;
	}
}
