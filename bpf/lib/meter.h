/*
 * Programs time a sample of their own runs, for the agent's cost ceiling. The kernel's statistics
 * would need CAP_SYS_ADMIN and slow down every program on the machine, and a sampling timer is
 * blind where interrupts are off. Unless the loader asks for it, the verifier removes all of this.
 *
 * lib/base.h includes it, so that each BPF_PROG is metered. Any other hook starts with `METERED;`.
 */
#pragma once

#include "abi/meter.h"

/* Beyond this, a hypervisor has taken the CPU away. */
#define METER_LONGEST_RUN_NS 250000

const volatile bool metering SEC(".rodata.meter") = false;

DEFINE_MAP(meter, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, struct meter_sums);

/* 0 for a run that is not timed. */
static __always_inline __u64 meter_start(void)
{
	struct meter_sums *sums = metering ? array_at(&meter, 0) : NULL;
	__u64 to_skip;

	if (!sums)
		return 0;
	to_skip = sums->runs_to_skip;
	sums->runs_to_skip = (to_skip ?: METER_STRIDE) - 1;
	return to_skip ? 0 : bpf_ktime_get_ns();
}

static __always_inline void meter_stop(const __u64 *started)
{
	__u64 ns;
	struct meter_sums *sums;

	if (!*started)
		return;
	ns = bpf_ktime_get_ns() - *started;
	sums = array_at(&meter, 0);
	if (sums)
		sums->timed_ns += min(ns, METER_LONGEST_RUN_NS) + METER_CALL_NS;
}

#define METERED \
	const __u64 meter_started __attribute__((cleanup(meter_stop), unused)) = meter_start()

/* Set by the loader for a pause, so that all hooks stop and start as one, detached or not. */
bool paused;

static __always_inline bool is_paused(void)
{
	return metering && paused;
}

#undef BPF_PROG
#define BPF_PROG(name, ...) HOOK_UNLESS(is_paused(), name, ##__VA_ARGS__)
/* For the events of a task's life, which are rare, and followed through a pause too. */
#define LIFE_PROG(name, ...) HOOK_UNLESS(false, name, ##__VA_ARGS__)

#define HOOK_UNLESS(idle, name, ...) \
	name(__u64 *ctx); \
	static __always_inline int name##_body(__u64 *ctx, ##__VA_ARGS__); \
	int name(__u64 *ctx) \
	{ \
		METERED; \
		if (idle) \
			return 0; \
		_Pragma("clang diagnostic push"); \
		_Pragma("clang diagnostic ignored \"-Wint-conversion\""); \
		return name##_body(___bpf_ctx_cast(__VA_ARGS__)); \
		_Pragma("clang diagnostic pop"); \
	} \
	static __always_inline int name##_body(__u64 *ctx, ##__VA_ARGS__)
