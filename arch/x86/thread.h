/* Per-thread facts that each architecture keeps in its own way. For BPF programs only. */
#pragma once

#include "lib/in_place.h"
#include "unwind_arch.h"

struct thread_struct {
	unsigned long sp, fsbase;
} CORE;

struct task_struct___arch {
	struct thread_struct thread;
} CORE;

static __always_inline __u64 arch_thread_pointer(const struct task_struct *task)
{
	return READ_MEMBER((const struct task_struct___arch *)task, thread.fsbase);
}

/* Where the task's kernel stack ended when it last left the CPU. */
static __always_inline __u64 arch_kernel_stack_pointer(const struct task_struct *task)
{
	return READ_MEMBER((const struct task_struct___arch *)task, thread.sp);
}

/* Those that a walk starts from. */
static __always_inline void arch_read_main_registers(const struct pt_regs *regs, __u64 *registers)
{
	registers[REGISTER_PC] = regs->ip;
	registers[REGISTER_SP] = regs->sp;
	registers[REGISTER_FP] = regs->bp;
	registers[REGISTER_AUX] = regs->bx;
	registers[REGISTER_CS] = *(const __u16 *)&regs->cs;
}

/* The system call's number, or -1. */
static __always_inline __u32 arch_syscall_number(const struct pt_regs *regs)
{
	return regs->orig_ax;
}

/* The first argument of the system call that the thread is in; 0 outside one. */
static __always_inline __u64 arch_syscall_argument(const struct pt_regs *regs)
{
	return (int)arch_syscall_number(regs) < 0 ? 0 : regs->di;
}

static __always_inline bool arch_is_poll(__u32 syscall)
{
	return syscall == 7 /* poll */ || syscall == 271 /* ppoll */;
}

/* Other CPUs see this store only after all earlier ones. Here they see all stores in order. */
static __always_inline void arch_store_after_others(__u64 *to, __u64 value)
{
	barrier();
	*(volatile __u64 *)to = value;
}
