/* Handlers, vectors, softirqs and tasklets: all that runs on top of a task. */
#pragma once

#include "interrupt.h"
#include "kwork/record.h"

#define IRQ_NONE 0

/* Where no handler can be running: so that one lost exit does not stick. */
static __always_inline void forget_handlers(struct cpu *cpu)
{
	if (cpu->depth) {
		cpu->depth = 0;
		count_loss(KWORK_LOSS_UNPAIRED);
	}
}

static __always_inline void forget_run(struct run *run)
{
	if (run->open) {
		run->open = false;
		count_loss(KWORK_LOSS_UNPAIRED);
	}
}

/* Interrupts are off in all of these, down to the softirqs. */

static __always_inline void enter_handler(struct kwork_id id, const char *label)
{
	struct cpu *cpu = traced_cpu();
	struct instant now;
	struct run *run;

	if (!cpu)
		return;
	/* A vector is inside no handler. With --type irq, nothing else would find a lost exit. */
	if (id.source == SOURCE_VECTOR)
		forget_handlers(cpu);
	cpu->depth++;
	run = innermost_handler(cpu);
	if (!run)
		return;
	run->id = id;
	run->label = label;
	now = now_undisturbed(cpu);
	open_run(run, &now);
}

static __always_inline void exit_handler(void *ctx, enum kwork_source kind, bool unhandled)
{
	struct cpu *cpu = traced_cpu();
	struct instant now;
	struct run *run;

	if (!cpu)
		return;
	now = now_undisturbed(cpu);
	run = innermost_handler(cpu);
	if (cpu->depth)
		cpu->depth--;
	if (!run || (kind == SOURCE_VECTOR) != (run->id.source == SOURCE_VECTOR)) {
		count_loss(KWORK_LOSS_UNPAIRED);
		return;
	}
	run->unhandled = unhandled;
	claim(run, &now, &cpu->irq_ns);
	if (shows(KWORK_IRQ) && concerns_current())
		record_run(ctx, cpu, run, kind, now.ns);
}

/* Programs are attached in this order: each exit before its entry, or the entry would stay open. */

SEC("tp_btf/irq_handler_exit")
int BPF_PROG(on_handler_exit, int irq, struct irqaction *action, int result)
{
	exit_handler(ctx, SOURCE_HANDLER, result == IRQ_NONE);
	return 0;
}

SEC("tp_btf/irq_handler_entry")
int BPF_PROG(on_handler_entry, int irq, struct irqaction *action)
{
	const char *name = action->name;
	struct kwork_id id = {
		.source = SOURCE_HANDLER,
		.number = irq,
		.address = (__u64)action,
		.variant = (__u64)name,
	};

	enter_handler(id, name);
	return 0;
}

/* It fires inside the IPI's handler, and so only names that. */
SEC("tp_btf/ipi_entry")
int BPF_PROG(on_ipi_entry, __u64 reason)
{
	struct cpu *cpu = traced_cpu();
	struct run *run = cpu ? innermost_handler(cpu) : NULL;

	if (run) {
		run->id.source = SOURCE_IPI;
		run->label = (const char *)reason;
	}
	return 0;
}

#define DEFINE_VECTOR_PROGRAMS(name, line, always) \
	SEC("tp_btf/" #name "_exit") \
	int BPF_PROG(name##_exit) \
	{ \
		exit_handler(ctx, SOURCE_VECTOR, false); \
		return 0; \
	} \
	SEC("tp_btf/" #name "_entry") \
	int BPF_PROG(name##_entry) \
	{ \
		enter_handler( \
			(struct kwork_id){ .number = VECTOR_##name, .source = SOURCE_VECTOR }, \
			NULL); \
		return 0; \
	}

FOR_EACH_VECTOR(DEFINE_VECTOR_PROGRAMS)

/*
 * Many raises give one run, which has been due since the first. But the kernel clears the pending
 * bits of a whole batch at once, so a raise between that and this softirq's turn earns another
 * run. `extra_ns` is for that one.
 */
SEC("tp_btf/softirq_raise")
int BPF_PROG(on_softirq_raise, unsigned int number)
{
	struct cpu *cpu = traced_cpu();
	struct raises *raises;
	__u64 now;

	if (!cpu)
		return 0;
	now = bpf_ktime_get_ns();
	raises = &cpu->raises[bounded(number, SOFTIRQ_ROOM)];
	if (raises->first_ns)
		raises->extra_ns = now;
	else
		*raises = (struct raises){ .first_ns = now };
	return 0;
}

static __always_inline __u64 take_raise(struct cpu *cpu, __u32 number)
{
	struct raises *raises = &cpu->raises[bounded(number, SOFTIRQ_ROOM)];
	__u64 first_ns = read_once(raises->first_ns), extra_ns = raises->extra_ns;

	if (first_ns)
		raises->first_ns = 0;
	else
		raises->extra_ns = 0;
	return first_ns ?: extra_ns;
}

/* From here on, interrupts are on. */

static __always_inline void close_soft_run(void *ctx, struct cpu *cpu, struct run *run,
					   enum kwork_source kind, bool wanted)
{
	struct instant now = now_on(cpu);

	run->open = false;
	claim(run, &now, &cpu->softirq_ns);
	if (config.runtimes && wanted)
		record_run(ctx, cpu, run, kind, now.ns);
}

SEC("tp_btf/softirq_exit")
int BPF_PROG(on_softirq_exit, unsigned int number)
{
	struct cpu *cpu = traced_cpu();

	if (!cpu)
		return 0;
	if (!cpu->softirq.open)
		return count_loss(KWORK_LOSS_UNPAIRED);
	hold(cpu);
	close_soft_run(ctx, cpu, &cpu->softirq, SOURCE_SOFTIRQ,
		       shows(KWORK_SOFTIRQ) && concerns_current());
	forget_run(&cpu->deferred);
	let_go(cpu);
	return 0;
}

SEC("tp_btf/softirq_entry")
int BPF_PROG(on_softirq_entry, unsigned int number)
{
	struct cpu *cpu = traced_cpu();
	bool with_delay = config.delays && shows(KWORK_SOFTIRQ);
	struct instant now;
	__u64 due_ns;

	if (!cpu)
		return 0;
	hold(cpu);
	forget_handlers(cpu);
	forget_run(&cpu->softirq);
	due_ns = with_delay ? take_raise(cpu, number) : 0;
	cpu->softirq.id.source = SOURCE_SOFTIRQ;
	cpu->softirq.id.number = number;
	now = now_on(cpu);
	open_run(&cpu->softirq, &now);
	if (with_delay)
		record_delay(cpu, &cpu->softirq, SOURCE_SOFTIRQ, due_ns, concerns_current());
	cpu->softirq.open = config.nesting;
	let_go(cpu);
	return 0;
}

SEC("tp_btf/tasklet_exit")
int BPF_PROG(on_tasklet_exit)
{
	struct cpu *cpu = traced_cpu();

	if (!cpu || !cpu->deferred.open)
		return 0;
	hold(cpu);
	close_soft_run(ctx, cpu, &cpu->deferred, SOURCE_TASKLET, concerns_current());
	let_go(cpu);
	return 0;
}

SEC("tp_btf/tasklet_entry")
int BPF_PROG(on_tasklet_entry, void *tasklet, __u64 function)
{
	struct cpu *cpu = traced_cpu();
	struct instant now;

	if (!cpu || !cpu->softirq.open)
		return 0;
	hold(cpu);
	cpu->deferred = (struct run){
		.id = { function, .number = cpu->softirq.id.number, .source = SOURCE_TASKLET },
	};
	now = now_on(cpu);
	open_run(&cpu->deferred, &now);
	let_go(cpu);
	return 0;
}
