/* Per-thread facts that each architecture keeps in its own way. For BPF programs only. */
#pragma once

#include "lib/in_place.h"
#include "unwind_arch.h"

struct thread_struct {
	struct {
		unsigned long sp;
	} CORE cpu_context;
	struct {
		unsigned long tp_value;
	} CORE uw;
} CORE;

struct task_struct___arch {
	struct thread_struct thread;
} CORE;

static __always_inline __u64 arch_thread_pointer(const struct task_struct *task)
{
	return READ_MEMBER((const struct task_struct___arch *)task, thread.uw.tp_value);
}

/* Where the task's kernel stack ended when it last left the CPU. */
static __always_inline __u64 arch_kernel_stack_pointer(const struct task_struct *task)
{
	return READ_MEMBER((const struct task_struct___arch *)task, thread.cpu_context.sp);
}

/* Those that a walk starts from. */
static __always_inline void arch_read_main_registers(const struct pt_regs *regs, __u64 *registers)
{
	registers[REGISTER_PC] = regs->user_regs.pc;
	registers[REGISTER_SP] = regs->user_regs.sp;
	registers[REGISTER_FP] = regs->user_regs.regs[REGISTER_FP];
	registers[REGISTER_AUX] = regs->user_regs.regs[REGISTER_AUX];
	registers[REGISTER_PSTATE] = regs->user_regs.pstate;
}

/* The system call's number, or -1. */
static __always_inline __u32 arch_syscall_number(const struct pt_regs *regs)
{
	return regs->syscallno;
}

/* The first argument of the system call that the thread is in; 0 outside one. */
static __always_inline __u64 arch_syscall_argument(const struct pt_regs *regs)
{
	return (int)arch_syscall_number(regs) < 0 ? 0 : regs->orig_x0;
}

static __always_inline bool arch_is_poll(__u32 syscall)
{
	return syscall == 73 /* ppoll */;
}

/* Other CPUs see this store only after all earlier ones. Older kernels have no store-release. */
static __always_inline void arch_store_after_others(__u64 *to, __u64 value)
{
	__sync_lock_test_and_set(to, value);
}
