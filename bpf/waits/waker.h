/* Who is at work on this CPU: the current thread, or an interrupt of which it is a bystander. */
#pragma once

#include "waits/thread.h"

/* Some interrupts have no tracepoint. They are known by their stack, here or in the loader. */
static __always_inline enum wake_source identify_waker(struct task_struct *current,
						       bool on_task_stack, struct waker *waker)
{
	struct cpu_context *context = cpu_context();

	if (context && in_timer(context))
		return WAKE_TIMER;
	if (context && context->irq_name) {
		bpf_probe_read_kernel_str(waker->name, sizeof(waker->name), context->irq_name);
		return WAKE_IRQ;
	}
	if (context && context->softirq && !context->delivering) {
		waker->softirq = context->softirq - 1;
		return WAKE_SOFTIRQ;
	}
	if (!current->pid || !(on_task_stack || (context && context->delivering)))
		return WAKE_IRQ;
	read_ids(current, &waker->pid, &waker->tid);
	copy_comm(waker->name, current);
	return WAKE_TASK;
}
