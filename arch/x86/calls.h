/* The system call that a thread is in. For BPF programs only. */
#pragma once

#include "objects/call.h"
#include "thread.h"

#define TS_COMPAT 0x2
#define ENOSYS 38

struct thread_info {
	__u32 status;
} CORE;

struct task_struct___calls {
	struct thread_info thread_info;
} CORE;

static __always_inline enum call arch_call_by_number(__u32 number)
{
	switch (number) {
	case 0: /* read */
	case 17: /* pread64 */
	case 19: /* readv */
	case 45: /* recvfrom */
	case 47: /* recvmsg */
	case 295: /* preadv */
	case 299: /* recvmmsg */
	case 327: /* preadv2 */
		return CALL_READ;
	case 1: /* write */
	case 18: /* pwrite64 */
	case 20: /* writev */
	case 44: /* sendto */
	case 46: /* sendmsg */
	case 296: /* pwritev */
	case 307: /* sendmmsg */
	case 328: /* pwritev2 */
		return CALL_WRITE;
	case 43: /* accept */
	case 74: /* fsync */
	case 75: /* fdatasync */
	case 77: /* ftruncate */
	case 217: /* getdents64 */
	case 277: /* sync_file_range */
	case 285: /* fallocate */
	case 288: /* accept4 */
		return CALL_ON_DESCRIPTOR;
	case 42:
		return CALL_CONNECT;
	case 72: /* fcntl */
	case 73: /* flock */
		return CALL_FILE_LOCK;
	case 7: /* poll */
	case 271: /* ppoll */
		return CALL_POLL;
	case 23: /* select */
	case 270: /* pselect6 */
		return CALL_SELECT;
	case 232: /* epoll_wait */
	case 281: /* epoll_pwait */
	case 441: /* epoll_pwait2 */
		return CALL_EPOLL;
	case 426:
		return CALL_IO_URING;
	case 202:
		return CALL_FUTEX;
	case 61:
		return CALL_WAIT4;
	case 247:
		return CALL_WAITID;
	default:
		return CALL_OTHER;
	}
}

/* A call that has its result is over, and 32-bit programs have other numbers. */
static __always_inline enum call arch_call(const struct task_struct *task,
					   const struct pt_regs *regs)
{
	if ((int)arch_syscall_number(regs) < 0)
		return CALL_NONE;
	if ((long)regs->ax != -ENOSYS ||
	    ((const struct task_struct___calls *)task)->thread_info.status & TS_COMPAT)
		return CALL_OTHER;
	return arch_call_by_number(arch_syscall_number(regs));
}

static __always_inline void arch_read_arguments(const struct pt_regs *regs, __u64 *arguments)
{
	arguments[0] = regs->di;
	arguments[1] = regs->si;
	arguments[2] = regs->dx;
	arguments[3] = regs->r10;
}
