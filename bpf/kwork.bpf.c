/*
 * What interrupts, softirqs, work items and kernel threads cost, and how long they waited.
 *
 *	kwork/cpu.h		each CPU's state, and the exclusive clock
 *	kwork/record.h		rows and events
 *	kwork/interrupts.h	handlers, vectors, softirqs, tasklets
 *	kwork/threads.h		context switches and wakeups
 *	kwork/items.h		work items
 *
 * Every row belongs to one CPU and one of two epochs. To read them, the loader runs `turn` on
 * each CPU. That bills what is running for its time so far and changes the epoch, so a report
 * holds the time of its own interval, and nothing writes to the rows while they are read.
 */
#include "kwork/items.h"

struct kwork_edge edge;
bool insist;

static __always_inline void settle_softirqs(struct cpu *cpu, struct instant *now)
{
	bool concerned = shows(KWORK_SOFTIRQ) && concerns_current();
	struct run *deferred = &cpu->deferred;

	if (deferred->open) {
		now->softirq_ns += claim(deferred, now, &cpu->softirq_ns);
		record_so_far(cpu, deferred, SOURCE_TASKLET,
			      deferred->id.source == SOURCE_TASKLET ? concerned : deferred->wanted);
	}
	if (cpu->softirq.open) {
		now->softirq_ns += claim(&cpu->softirq, now, &cpu->softirq_ns);
		record_so_far(cpu, &cpu->softirq, SOURCE_SOFTIRQ, concerned);
	}
}

static __always_inline void settle_task(struct cpu *cpu, const struct instant *now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct kthread_state *state = followed(task);

	advance(cpu, task, state, now);
	if (!state)
		return;
	record_so_far(cpu, &state->item, SOURCE_WORK, state->item.wanted);
	name_stint(&state->stint, task);
	record_so_far(cpu, &state->stint, SOURCE_KTHREAD, shows(KWORK_KTHREAD) && concerns(task));
}

static long forget_cpu(__u32 number, void *unused)
{
	struct cpu *cpu = array_at(&cpus, number);

	if (!cpu)
		return 1;
	cpu->depth = 0;
	cpu->softirq.open = cpu->deferred.open = false;
	cpu->running = NULL;
	for (int i = 0; i < SOFTIRQ_ROOM; i++)
		cpu->raises[i] = (struct raises){};
	return 0;
}

/* Run by the loader in a pause, after which nothing is still running that was before. */
SEC("raw_tp")
int forget_runs(void *ctx)
{
	bpf_loop(1 << 16, forget_cpu, NULL, 0);
	return 0;
}

SEC("raw_tp")
int turn(void *ctx)
{
	struct cpu *cpu = any_cpu();
	struct instant now;

	if (!cpu || (cpu->busy && !insist))
		return TURN_AGAIN;
	now = now_on(cpu);
	/* The interrupt that runs this will claim its whole time, in the next epoch. */
	if (cpu->depth)
		now.ns = cpu->handlers[0].start_ns;
	if (config.runtimes) {
		settle_softirqs(cpu, &now);
		settle_task(cpu, &now);
	}
	edge = (struct kwork_edge){ now.ns, now.irq_ns, now.softirq_ns, cpu->idle_ns,
				    cpu->unlisted };
	cpu->epoch ^= 1;
	return TURN_DONE;
}
