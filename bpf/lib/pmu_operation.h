/*
 * Knows why a CPU is rescheduling its counters, and who asked for it.
 *
 * Three operations do so: a context switch, a rotation, and ctx_resched(), which follows an open or
 * an enable. Each runs with interrupts off, so its mark is kept per CPU.
 */
#pragma once

#include "abi/audit.h"
#include "lib/hook.h"
#include "lib/perf_event.h"

#define CALLERS 1024

struct cause {
	__u32 reason;
	struct perf_actor culprit;
};

struct scheduler {
	struct cause cause; /* of the operation under way */
	struct cause request; /* of the ctx_resched() that may follow */
	__u32 operation; /* its number; odd while one is under way */
	__u32 switches;
	__u64 reading, asking; /* events, from a function's entry to its return */
};

DEFINE_MAP(schedulers, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, struct scheduler);
/* Who last asked the kernel to change an event. That is carried out on the event's CPU, by IPI. */
DEFINE_MAP(callers, BPF_MAP_TYPE_LRU_HASH, CALLERS, __u64, struct perf_actor);

static __always_inline struct scheduler *this_cpu(void)
{
	return live ? array_at(&schedulers, 0) : NULL;
}

static __always_inline void begin_operation(struct scheduler *cpu, enum audit_reason reason)
{
	cpu->cause = (struct cause){ .reason = reason };
	cpu->operation = (cpu->operation + 1) | 1;
}

static __always_inline int end_operation(void)
{
	struct scheduler *cpu = this_cpu();

	if (!cpu)
		return 0;
	cpu->switches += cpu->cause.reason == REASON_SWITCH;
	cpu->operation += cpu->operation & 1;
	cpu->cause = cpu->request = (struct cause){};
	return 0;
}

static __always_inline int begin_routine(enum audit_reason reason)
{
	struct scheduler *cpu = this_cpu();

	if (cpu)
		begin_operation(cpu, reason);
	return 0;
}

#define on_switch_out(task, next) begin_routine(REASON_SWITCH)
ON_ENTRY(switch_out, on_switch_out)
ON_RETURN(switch_in, end_operation)

#define on_rotate(timer, unused) begin_routine(REASON_ROTATION)
ON_ENTRY(rotate, on_rotate)
ON_RETURN(rotate, end_operation)

/* On the opener's side the owner is already set, and it is the opener. */
static __always_inline int on_install(__u64 address, __u64 unused)
{
	const struct perf_event *event = (const void *)address;
	struct scheduler *cpu = this_cpu();

	if (!cpu)
		return 0;
	cpu->request.reason = REASON_OPEN;
	describe_task(BPF_CORE_READ(event, owner), &cpu->request.culprit);
	return 0;
}
ON_ENTRY(install, on_install)

static __always_inline int on_call(__u64 address, __u64 function)
{
	struct perf_actor caller;

	describe_task((void *)bpf_get_current_task(), &caller);
	/* Should this fail, on_enable() blames the owner. */
	bpf_map_update_elem(&callers, &address, &caller, BPF_ANY);
	return 0;
}
ON_ENTRY(call, on_call)

static __always_inline int on_enable(__u64 address, __u64 unused)
{
	const struct perf_event *event = opened_event((const void *)address);
	const struct perf_actor *caller = bpf_map_lookup_elem(&callers, &address);
	struct scheduler *cpu = this_cpu();

	if (!cpu)
		return 0;
	cpu->request.reason = REASON_ENABLE;
	if (caller)
		cpu->request.culprit = *caller;
	else
		describe_task(BPF_CORE_READ(event, owner), &cpu->request.culprit);
	return 0;
}
ON_ENTRY(enable, on_enable)

/* With no request before it, this is an exec that enables the task's events. */
static __always_inline int on_resched(__u64 cpu_context, __u64 task_context)
{
	const struct perf_event_context *context = (const void *)task_context;
	const struct perf_event *newest;
	struct scheduler *cpu = this_cpu();

	if (!cpu)
		return 0;
	begin_operation(cpu, context ? REASON_ENABLE : REASON_UNKNOWN);
	if (cpu->request.reason) {
		cpu->cause = cpu->request;
	} else if (context) {
		newest = (void *)BPF_CORE_READ(context, event_list.next) -
			 bpf_core_field_offset(struct perf_event, event_entry);
		newest = opened_event(newest);
		describe_task(BPF_CORE_READ(newest, owner), &cpu->cause.culprit);
	}
	return 0;
}
ON_ENTRY(resched, on_resched)
ON_RETURN(resched, end_operation)
