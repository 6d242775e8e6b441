/*
 * Whether a CPU is serving an interrupt, a softirq or a timer, where `current` is only a bystander.
 *
 * preempt_count would tell, but BPF cannot find it without CONFIG_KALLSYMS_ALL, and it would name
 * nothing. So the tracepoints on either side of each are followed. Exits come first here so that
 * they are attached first.
 *
 * The includer defines TIMES_INTERRUPTS, and count_interrupt_time() for when that is true.
 */
#pragma once

#include "interrupt.h"
#include "lib/base.h"

#define NET_RX_SOFTIRQ 3

struct cpu_context {
	const char *irq_name; /* NULL outside a handler */
	__u64 entered_at; /* the outermost interrupt, if they are timed */
	__u16 softirq; /* its number plus one */
	__u16 timers; /* callbacks under way */
	__u16 timers_outside_irq;
	/* The current task has sent a packet to this machine; NET_RX is handing it over. */
	bool sent, delivering;
};

DEFINE_MAP(cpu_contexts, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, struct cpu_context);

static __always_inline struct cpu_context *cpu_context(void)
{
	return array_at(&cpu_contexts, 0);
}

static __always_inline bool in_timer(const struct cpu_context *context)
{
	return context->timers > (context->irq_name ? context->timers_outside_irq : 0);
}

/* No task switch happens inside any of them, so a missed exit lasts no longer than to the next. */
static __always_inline void cpu_context_reset(void)
{
	struct cpu_context *context = cpu_context();

	if (context)
		*context = (struct cpu_context){};
}

/* After each entry and exit. Handing over a task's own packet is that task's work. */
static __always_inline int time_interrupts(struct cpu_context *context)
{
	bool inside;

	if (!TIMES_INTERRUPTS)
		return 0;
	inside = context->irq_name || context->timers || (context->softirq && !context->delivering);
	if (inside && !context->entered_at) {
		context->entered_at = bpf_ktime_get_ns();
	} else if (!inside && context->entered_at) {
		count_interrupt_time(bpf_ktime_get_ns() - context->entered_at);
		context->entered_at = 0;
	}
	return 0;
}

static __always_inline int count_timer(int change)
{
	struct cpu_context *context = cpu_context();

	if (!context || context->timers + change < 0)
		return 0;
	context->timers += change;
	return time_interrupts(context);
}

static __always_inline int set_softirq(__u16 softirq)
{
	struct cpu_context *context = cpu_context();

	if (!context)
		return 0;
	context->softirq = softirq;
	context->delivering = context->sent && softirq == NET_RX_SOFTIRQ + 1;
	if (context->delivering)
		context->sent = false;
	return time_interrupts(context);
}

static __always_inline int set_irq(const char *name)
{
	struct cpu_context *context = cpu_context();

	if (!context)
		return 0;
	context->irq_name = name;
	context->timers_outside_irq = context->timers;
	return time_interrupts(context);
}

SEC("tp_btf/irq_handler_exit")
int BPF_PROG(on_irq_exit)
{
	return set_irq(NULL);
}

SEC("tp_btf/irq_handler_entry")
int BPF_PROG(on_irq_entry, int irq, struct irqaction *action)
{
	return set_irq(action->name);
}

SEC("tp_btf/softirq_exit")
int BPF_PROG(on_softirq_exit)
{
	return set_softirq(0);
}

SEC("tp_btf/softirq_entry")
int BPF_PROG(on_softirq_entry, unsigned int number)
{
	return set_softirq(number + 1);
}

SEC("tp_btf/hrtimer_expire_exit")
int BPF_PROG(on_hrtimer_exit)
{
	return count_timer(-1);
}

SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(on_hrtimer_entry)
{
	return count_timer(1);
}

SEC("tp_btf/timer_expire_exit")
int BPF_PROG(on_timer_exit)
{
	return count_timer(-1);
}

SEC("tp_btf/timer_expire_entry")
int BPF_PROG(on_timer_entry)
{
	return count_timer(1);
}

/*
 * Optional. Over loopback and veth, the softirq that receives a packet runs inside the sender's
 * system call, so there the current task is no bystander.
 */
SEC("tp_btf/netif_rx")
int BPF_PROG(on_local_packet)
{
	struct cpu_context *context = cpu_context();

	if (context && !context->irq_name && !context->timers &&
	    (!context->softirq || context->delivering))
		context->sent = true;
	return 0;
}
