/* The system call that a thread is in. For BPF programs only. */
#pragma once

#include "objects/call.h"
#include "thread.h"

#define PSTATE_32_BIT 0x10

static __always_inline enum call arch_call_by_number(__u32 number)
{
	switch (number) {
	case 63: /* read */
	case 65: /* readv */
	case 67: /* pread64 */
	case 69: /* preadv */
	case 207: /* recvfrom */
	case 212: /* recvmsg */
	case 243: /* recvmmsg */
	case 286: /* preadv2 */
		return CALL_READ;
	case 64: /* write */
	case 66: /* writev */
	case 68: /* pwrite64 */
	case 70: /* pwritev */
	case 206: /* sendto */
	case 211: /* sendmsg */
	case 269: /* sendmmsg */
	case 287: /* pwritev2 */
		return CALL_WRITE;
	case 46: /* ftruncate */
	case 47: /* fallocate */
	case 61: /* getdents64 */
	case 82: /* fsync */
	case 83: /* fdatasync */
	case 84: /* sync_file_range */
	case 202: /* accept */
	case 242: /* accept4 */
		return CALL_ON_DESCRIPTOR;
	case 203:
		return CALL_CONNECT;
	case 25: /* fcntl */
	case 32: /* flock */
		return CALL_FILE_LOCK;
	case 73: /* ppoll */
		return CALL_POLL;
	case 72: /* pselect6 */
		return CALL_SELECT;
	case 22: /* epoll_pwait */
	case 441: /* epoll_pwait2 */
		return CALL_EPOLL;
	case 426:
		return CALL_IO_URING;
	case 98:
		return CALL_FUTEX;
	case 260:
		return CALL_WAIT4;
	case 95:
		return CALL_WAITID;
	default:
		return CALL_OTHER;
	}
}

/* 32-bit programs have other numbers. */
static __always_inline enum call arch_call(const struct task_struct *task,
					   const struct pt_regs *regs)
{
	if ((int)arch_syscall_number(regs) < 0)
		return CALL_NONE;
	if (regs->user_regs.pstate & PSTATE_32_BIT)
		return CALL_OTHER;
	return arch_call_by_number(arch_syscall_number(regs));
}

static __always_inline void arch_read_arguments(const struct pt_regs *regs, __u64 *arguments)
{
	arguments[0] = regs->orig_x0;
	arguments[1] = regs->user_regs.regs[1];
	arguments[2] = regs->user_regs.regs[2];
	arguments[3] = regs->user_regs.regs[3];
}
