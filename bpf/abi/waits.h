/* Waits, as the kernel sums them. */
#pragma once

#include "abi/stacks.h"

#define WAKER_NAME_SIZE 32

enum wait_loss {
	LOSS_ROWS_FULL = STACK_LOSSES,
	LOSS_WAKER_MISSED,
	LOSS_SWITCH_MISSED,
	WAIT_LOSSES,
};

struct waits_config {
	__u64 min_ns, max_ns;
	__u32 state_mask;
	bool by_state;
	bool user_threads, kernel_threads;
	bool user_stacks, kernel_stacks;
	bool hide_idle;
	__u8 unused[6];
};

enum wake_source {
	WAKE_UNKNOWN,
	WAKE_TASK,
	WAKE_TIMER,
	WAKE_IRQ,
	WAKE_SOFTIRQ,
	WAKE_PREEMPTED,
	WAKE_NOT_YET,
};

/* The role in a copy's ticket. Its owner is the sleeper, by its id in the initial namespace. */
enum wait_role {
	ROLE_SLEEPER,
	ROLE_FOUND_ASLEEP,
	ROLE_WAKER,
};

struct sleeper {
	__u64 user_stack, kernel_stack;
	__u64 cgroup;
	__u32 pid, tid;
	__u32 state; /* the kernel's TASK_* bits */
	__u32 idle; /* a kernel thread waiting for work, which is only summed */
	char comm[COMM_SIZE];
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

/* The value in `totals`. The key is a hash of the two parties, whose lowest bit is the epoch. */
struct wait_total {
	struct wait_sums sums;
	struct sleeper sleeper;
	struct waker waker;
};

/* Time without a row of its own: entry `2 * which + epoch` of `set_aside`. */
enum aside {
	ASIDE_OVERFLOW,
	ASIDE_IDLE,
	ASIDES,
};

/* One wait that cannot be summed: it spans reports, or one of its stacks is with the loader. */
struct wait_record {
	struct record_header header;
	struct ticket ticket;
	__u64 ended_at; /* 0 if it goes on */
	struct wait_total total;
};
