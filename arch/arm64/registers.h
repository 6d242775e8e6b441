/* The kernel's register frame, as bpf_tracing.h wants it declared. For BPF programs only. */
#pragma once

#include <linux/types.h>

/* Its layout is ABI. */
struct user_pt_regs {
	__u64 regs[31], sp, pc, pstate;
};

struct pt_regs {
	struct user_pt_regs user_regs;
	__u64 orig_x0;
	__s32 syscallno;
};
