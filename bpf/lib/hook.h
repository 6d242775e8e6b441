/*
 * Probes on kernel functions. Each handler becomes a tracing program and a kprobe program, and
 * loader/hooks.h finds them by name and attaches whichever the kernel allows.
 *
 * A handler is `int handler(__u64 first, __u64 second)`, and gets the function's arguments as
 * plain numbers, so that the verifier sees the same code either way.
 */
#pragma once

#include "lib/base.h"

#define ON_ENTRY(hook, handler) \
	SEC("fentry") int fentry_##hook(void *ctx) \
	{ \
		METERED; \
		__u64 arguments[2]; \
		bpf_probe_read_kernel(arguments, sizeof(arguments), ctx); \
		return handler(arguments[0], arguments[1]); \
	} \
	SEC("kprobe") int kprobe_##hook(struct pt_regs *ctx) \
	{ \
		METERED; \
		return handler(PT_REGS_PARM1(ctx), PT_REGS_PARM2(ctx)); \
	}

/* A return probe no longer has the arguments: `int handler(void)`. */
#define ON_RETURN(hook, handler) \
	SEC("fexit") int fexit_##hook(void *ctx) \
	{ \
		METERED; \
		return handler(); \
	} \
	SEC("kretprobe") int kretprobe_##hook(void *ctx) \
	{ \
		METERED; \
		return handler(); \
	}
