/* Per-thread facts that each architecture keeps in its own way. For BPF programs only. */
#pragma once

#include "lib/base.h"
#include "sched.h"

struct thread_struct {
	unsigned long fsbase;
} CORE;

struct task_struct___arch {
	struct thread_struct thread;
} CORE;

static __always_inline __u64 arch_thread_pointer(const struct task_struct *task)
{
	return BPF_CORE_READ((const struct task_struct___arch *)task, thread.fsbase);
}

/* The system call's number, or -1. */
static __always_inline __u32 arch_syscall_number(const struct pt_regs *regs)
{
	return regs->orig_ax;
}
