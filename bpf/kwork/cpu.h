/*
 * What each CPU is running, and the clock that makes times exclusive.
 *
 * When an interrupt or a softirq ends, it claims its own time by adding it to a total of its CPU.
 * Everything is timed on a clock that leaves out all claimed time, so whatever it interrupted
 * loses that much, however deep the nesting. Each total has a single context that writes it, and
 * so needs no lock and no atomic.
 */
#pragma once

#include "abi/kwork.h"
#include "lib/base.h"

#define MAX_NESTED_HANDLERS 4 /* a handler may call those of the lines behind it */
#define SOFTIRQ_ROOM 16

#define read_once(place) (*(volatile typeof(place) *)&(place))

const volatile struct kwork_config config = {};

struct instant {
	__u64 ns, irq_ns, softirq_ns;
};

struct run {
	struct kwork_id id;
	const char *label; /* NULL without one */
	__u64 start_ns;
	__u64 base_ns; /* interrupts and softirqs: the exclusive clock at the start */
	__u64 ran_ns, billed_ns; /* its exclusive time so far, and how much of that is in a row */
	__u64 delay_ns, inactive_ns;
	bool open;
	bool unhandled;
	bool wanted; /* work items: it belongs in the rows */
};

struct raises {
	__u64 first_ns; /* 0: not pending */
	__u64 extra_ns;
};

struct cpu {
	struct kwork_cpu_setup setup;
	__u32 epoch;
	__u32 busy; /* programs that are running with interrupts on */
	__u32 depth; /* of `handlers`; may pass its size */
	__u64 irq_ns, softirq_ns, idle_ns;
	struct run softirq;
	struct run deferred; /* the tasklet or BH work item inside `softirq` */
	struct run handlers[MAX_NESTED_HANDLERS];
	struct instant mark; /* tasks have been given their time up to here */
	const void *running; /* the task that has been since then */
	struct kwork_split unlisted;
	struct raises raises[SOFTIRQ_ROOM];
	char origin_label[KWORK_LABEL_SIZE]; /* of `deferred` */
	char apart[64]; /* from the next CPU's cache line */
};

DEFINE_MAP(cpus, BPF_MAP_TYPE_ARRAY, 1, __u32, struct cpu);

static __always_inline struct cpu *any_cpu(void)
{
	return array_at(&cpus, bpf_get_smp_processor_id());
}

/* NULL on a CPU that -C leaves out, unless its interrupts matter as the origin of work items. */
static __always_inline struct cpu *traced_cpu(void)
{
	struct cpu *cpu = any_cpu();

	return cpu && (!cpu->setup.ignored || config.by_origin || config.narrowed) ? cpu : NULL;
}

/* A program that can be interrupted brackets its work with these, to hold off `turn`. */
static __always_inline void hold(struct cpu *cpu)
{
	read_once(cpu->busy)++;
	barrier();
}

static __always_inline void let_go(struct cpu *cpu)
{
	barrier();
	read_once(cpu->busy)--;
}

/* With interrupts off. */
static __always_inline struct instant now_undisturbed(const struct cpu *cpu)
{
	return (struct instant){ bpf_ktime_get_ns(), cpu->irq_ns, cpu->softirq_ns };
}

/* An interrupt between the reads would be in the time but not in the totals, or the reverse. */
static __always_inline bool try_now(const struct cpu *cpu, struct instant *now)
{
	now->irq_ns = read_once(cpu->irq_ns);
	now->softirq_ns = read_once(cpu->softirq_ns);
	now->ns = bpf_ktime_get_ns();
	return now->irq_ns == read_once(cpu->irq_ns) &&
	       now->softirq_ns == read_once(cpu->softirq_ns);
}

/* Not a loop, as Linux 6.1 refuses the form that clang gives it. */
static __always_inline struct instant now_on(const struct cpu *cpu)
{
	struct instant now;

	if (try_now(cpu, &now))
		return now;
	if (!try_now(cpu, &now))
		try_now(cpu, &now);
	return now;
}

static __always_inline __u64 exclusive_clock(const struct instant *at)
{
	return at->ns - at->irq_ns - at->softirq_ns;
}

static __always_inline void open_run(struct run *run, const struct instant *now)
{
	run->start_ns = now->ns;
	run->base_ns = exclusive_clock(now);
	run->ran_ns = run->billed_ns = 0;
	if (config.delays)
		run->delay_ns = KWORK_NO_DELAY;
	run->open = true;
}

/*
 * Adds to `total` the time that an interrupt or a softirq has had. That turns the exclusive clock
 * back to the run's base, so it may claim again later.
 */
static __always_inline __u64 claim(struct run *run, const struct instant *now, __u64 *total)
{
	__u64 ns = excess(exclusive_clock(now), run->base_ns);

	run->ran_ns += ns;
	*total += ns;
	return ns;
}

/* NULL if none is running, or if it is too deep to have been stored. */
static __always_inline struct run *innermost_handler(struct cpu *cpu)
{
	__u32 index = cpu->depth - 1;

	if (index >= MAX_NESTED_HANDLERS)
		return NULL;
	return &cpu->handlers[bounded(index, MAX_NESTED_HANDLERS)];
}
