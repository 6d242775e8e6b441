/* The kernel's register frame, as bpf_tracing.h wants it declared. For BPF programs only. */
#pragma once

#include <linux/types.h>

/* With this, bpf_tracing.h uses the kernel's member names rather than the UAPI's. */
#define __VMLINUX_H__

/* Its layout is ABI. */
struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	unsigned long orig_ax, ip, cs, flags, sp, ss;
};
