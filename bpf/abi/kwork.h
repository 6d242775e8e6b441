/* What the kwork programs and their loader share. A "run" is one execution of something. */
#pragma once

#include "abi/histogram.h"
#include "vectors.h"

#define KWORK_LABEL_SIZE 48
#define KWORK_SOFTIRQS 10
#define KWORK_NO_DELAY ((__u64)-1)

/* What users choose from. */
enum kwork_type {
	KWORK_IRQ,
	KWORK_SOFTIRQ,
	KWORK_WORKQUEUE,
	KWORK_KTHREAD,
	KWORK_TYPES,
};

#define KWORK_BIT(type) (1U << (type))

/* What ran, in more detail. Each source has a type, and its own use of struct kwork_id. */
enum kwork_source {
	SOURCE_HANDLER, /* number: the irq; address: the irqaction; variant: its name's address */
	SOURCE_IPI, /* the same, but the label is the reason */
	SOURCE_VECTOR, /* number: an enum kwork_vector */
	SOURCE_SOFTIRQ, /* number */
	SOURCE_TASKLET, /* address: the function; number: the softirq that ran it */
	SOURCE_WORK, /* address: the function */
	SOURCE_BH_WORK, /* address: the function; number: the softirq that ran it */
	SOURCE_KTHREAD, /* address and variant: the bytes of its name */
	KWORK_SOURCES,
};

static inline enum kwork_type kwork_type_of(enum kwork_source source)
{
	if (source <= SOURCE_VECTOR)
		return KWORK_IRQ;
	if (source <= SOURCE_TASKLET)
		return KWORK_SOFTIRQ;
	return source == SOURCE_KTHREAD ? KWORK_KTHREAD : KWORK_WORKQUEUE;
}

#define VECTOR_ENUMERATOR(name, line, always) VECTOR_##name,
enum kwork_vector {
	FOR_EACH_VECTOR(VECTOR_ENUMERATOR) KWORK_VECTORS
};

/* Who queued a work item. */
enum kwork_origin {
	ORIGIN_UNKNOWN,
	ORIGIN_TASK,
	ORIGIN_INTERRUPT,
};

struct kwork_id {
	__u64 address;
	__u64 variant; /* of a work item: tells apart the labels of its origins */
	__u32 number;
	__u8 source;
	/* Work items, with --by-origin. The label is that of the task or the interrupt. */
	__u8 origin;
	__u8 origin_source;
	__u8 unused;
	__u32 origin_number; /* a pid, or the interrupt's `number` */
	__u32 unused_too;
};

/* Each CPU fills one epoch of rows while the loader empties the other. */
struct kwork_key {
	struct kwork_id id;
	__u32 cpu;
	__u32 epoch;
};
_Static_assert(sizeof(struct kwork_key) == 40, "keys compare bytewise, so no padding");

/* The times are runtimes, or for `latency` delays. */
struct kwork_sums {
	__u64 count, total_ns;
	__u64 max_ns, max_start_ns, max_end_ns;
	__u64 elapsed_ns; /* of work items, sleeps and all */
	__u64 inactive_ns; /* the part of work items' delays that max_active caused */
	__u64 unhandled;
};

struct kwork_row {
	struct kwork_sums sums;
	__u32 buckets[HISTOGRAM_BUCKETS];
	char label[KWORK_LABEL_SIZE];
};

/* The rows that need no hashing, in the order that each epoch of each CPU has them. */
enum {
	SLOT_SOFTIRQ = 0,
	SLOT_VECTOR = SLOT_SOFTIRQ + KWORK_SOFTIRQS,
	SLOT_OVERFLOW = SLOT_VECTOR + KWORK_VECTORS, /* one to a source */
	KWORK_SLOTS = SLOT_OVERFLOW + KWORK_SOURCES,
};

static inline __u32 kwork_slot_index(__u32 cpu, __u32 epoch, __u32 slot)
{
	return (cpu * 2 + epoch) * KWORK_SLOTS + slot;
}

/* How a stretch of a CPU's time was spent. */
struct kwork_split {
	__u64 task_ns, irq_ns, softirq_ns;
};

/* Its key's `number` is the tid in the initial namespace. */
struct kwork_task {
	struct kwork_split split;
	__u64 seen_ns; /* when it had this name */
	__u32 pid, tid;
	char comm[COMM_SIZE];
};

/* A CPU's running totals when it changed epochs. */
struct kwork_edge {
	__u64 at_ns, irq_ns, softirq_ns, idle_ns;
	struct kwork_split unlisted; /* of the threads that found no room */
};

/* How each CPU's state starts. The loader writes it. */
struct kwork_cpu_setup {
	__u32 number;
	__u32 ignored;
};

/* What the program `turn` returns. */
enum {
	TURN_DONE,
	TURN_AGAIN,
};

/* One run, for timehist. */
struct kwork_event {
	struct kwork_id id;
	__u64 start_ns, end_ns, runtime_ns, delay_ns, inactive_ns;
	__u32 cpu, pid, tid;
	__u16 depth;
	bool unhandled;
	char comm[COMM_SIZE];
	char label[KWORK_LABEL_SIZE];
	__u64 stack[]; /* room for max_stack */
};

struct kwork_config {
	__u64 threshold_ns;
	__u32 shown, hooked; /* sets of types: more are hooked, so as to subtract them */
	__u32 max_stack;
	bool runtimes; /* otherwise the rows sum delays */
	bool delays;
	bool nesting; /* keep track of which interrupts are running */
	bool events, mutes;
	bool by_origin;
	bool narrowed; /* rows are only of what interrupted the targets, or was queued by them */
	bool per_task, targets_only;
	__u8 unused[3];
};

enum kwork_loss {
	KWORK_LOSS_ROWS_FULL,
	KWORK_LOSS_TASKS_FULL,
	KWORK_LOSS_KTHREADS_FULL,
	KWORK_LOSS_QUEUED_FULL,
	KWORK_LOSS_RING_FULL,
	KWORK_LOSS_UNPAIRED,
	KWORK_LOSS_STACK,
	KWORK_LOSSES,
	/* Counted beside them, but to be expected. */
	KWORK_UNKNOWN_DELAYS = KWORK_LOSSES,
};
