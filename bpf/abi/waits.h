/* Waits, as the kernel sums them. */
#pragma once

#include "abi/stacks.h"

#define WAKER_NAME_SIZE 32
/* The unit of `stack_share`. */
#define ALL_WAITS 65536

enum wait_loss {
	LOSS_ROWS_FULL = STACK_LOSSES,
	LOSS_WAKER_MISSED,
	LOSS_SWITCH_MISSED,
	LOSS_JOURNAL_FULL,
	WAIT_LOSSES,
};

struct waits_config {
	__u64 min_ns, max_ns;
	__u32 state_mask;
	bool by_state;
	bool user_threads, kernel_threads;
	bool user_stacks, kernel_stacks;
	bool hide_idle;
	bool wall; /* time on the CPU can be counted too */
	bool send_each; /* for a timeline */
	bool causes; /* the journal has all that it takes to explain waits */
	bool only_causes; /* so sums need no waker or object */
	bool by_tick; /* the samples of running time come from the scheduler's tick */
	bool whole_lengths; /* the longest wait counts its parts in earlier reports too */
	bool journal; /* every thread's waits are written to its CPU's journal */
	bool objects; /* find what threads wait on */
	bool passes; /* the journal also has the calls that would have waited for work */
	bool hist; /* rows get the distribution of their lengths */
	bool pauses; /* the loader may detach the hooks for a while */
	bool unused[3];
};

enum wake_source {
	WAKE_UNKNOWN,
	WAKE_TASK,
	WAKE_TIMER,
	WAKE_IRQ,
	WAKE_SOFTIRQ,
	WAKE_PREEMPTED,
	WAKE_NOT_YET,
	WAKE_SKIPPED, /* not looked at, as the wait was drawn to go without stacks */
};

/* The role in a copy's purpose. Its owner is the sleeper, by its id in the initial namespace. */
enum wait_role {
	ROLE_SLEEPER,
	ROLE_FOUND_ASLEEP,
	ROLE_WAKER,
	ROLE_SAMPLE,
	ROLE_LOOKED_AT,
};

/* Running time and samples of it travel as waits do, without a waker. */
enum row_kind {
	ROW_WAIT,
	ROW_ON_CPU, /* its time is in blocked_ns */
	ROW_SAMPLE, /* only counted */
};

struct sleeper {
	__u64 user_stack, kernel_stack;
	__u64 cgroup;
	__u32 pid, tid;
	__u16 state; /* the kernel's TASK_* bits */
	__u16 octave; /* with `hist`: keeps waits apart whose lengths differ in their highest bit */
	__u8 kind;
	bool idle; /* a kernel thread waiting for work, which is only summed */
	bool throttled; /* its cgroup's CPU limit caused most of the run-queue time */
	bool drawn; /* chance decided whether it has stacks */
	char comm[COMM_SIZE];
	__u64 object; /* see abi/objects.h; 0 if none is known */
};

/* A process whose runtime the loader looks into. Its sleeper is the first thread, without stacks.
 */
struct sampled_process {
	struct sleeper sleeper;
	__u64 image, start_code;
};

struct waker {
	__u64 user_stack, kernel_stack;
	__u32 pid, tid;
	__u32 source;
	__u32 softirq;
	char name[WAKER_NAME_SIZE];
};

struct wait_sums {
	__u64 count, blocked_ns, runq_ns, max_ns;
};

/* The value in `totals`. The key is a hash of the parties, whose lowest bit is the epoch. */
struct wait_total {
	struct wait_sums sums;
	struct sleeper sleeper;
	struct waker waker;
};

/* Time without a row of its own: entry `2 * which + epoch` of `set_aside`. */
enum aside {
	ASIDE_OVERFLOW,
	ASIDE_OVERFLOW_ON_CPU,
	ASIDE_IDLE,
	ASIDES,
};

/* One wait that cannot be summed: it spans reports, or one of its stacks is with the loader. */
struct wait_record {
	struct record_header header;
	__u64 ended_at; /* 0 if it goes on */
	struct wait_total total;
};
