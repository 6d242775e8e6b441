/* The journal: what every thread did and when, from which the loader works out causes. */
#pragma once

#include "abi/waits.h"

#define TITLE_SIZE 200
#define REACH_SLOTS 8192
/* For so long after it was last blamed, a process that is no target gets stacks. */
#define REACH_SECONDS 30

enum entry_kind {
	ENTRY_WAIT, /* a thread came on the CPU, which ended its wait */
	ENTRY_STRANGER, /* a thread came on the CPU, and its wait is not known */
	ENTRY_SAMPLE,
	ENTRY_EXIT,
	ENTRY_PASSES, /* calls at `spot` did not wait, from the time `began` to `runnable` */
	ENTRY_GAP, /* threads come on the CPU whose waits are not written down */
	/*
	 * The kernel worker whose tid is `argument` is waking the sleeper, in a job that `waker`
	 * gave it at the time `runnable`.
	 */
	ENTRY_JOB,
};

enum entry_flag {
	ENTRY_COUNTED = 1 << 0, /* the wait is in the sums, and is to be explained */
	ENTRY_TRACED = 1 << 1, /* the thread is a target */
	ENTRY_OF_KERNEL = 1 << 2, /* it is a kernel thread */
	ENTRY_FOUND_ASLEEP = 1 << 3, /* the wait began before the trace; `began` is an estimate */
	ENTRY_SIGNALLED = 1 << 4, /* it was woken to take a signal */
	ENTRY_KILLED = 1 << 5, /* it was woken to die */
	ENTRY_BY_OBSERVER = 1 << 6, /* the loader woke it */
	ENTRY_DELIVERED = 1 << 7, /* since it last blocked, it has woken or started a user thread */
	ENTRY_FOR_OUTPUT = 1 << 8, /* it polled only for room to write, or for a connection */
	ENTRY_IN_EPOLL = 1 << 9, /* the passes were in epoll */
	ENTRY_CUT_SHORT = 1 << 10, /* it went on into a pause, and nobody knows for how long */
};

/* In an entry that says nothing of who has a CPU. */
#define NO_CPU 0xffff

/*
 * `switches` is the kernel's own count of the times that a thread has left the CPU. It rises by one
 * from each wait to the next, so a step of more than one shows that entries are missing.
 */
struct journal_entry {
	__u64 written; /* entries of all CPUs are read in this order */
	__u64 began, runnable, ran; /* `runnable` is 0 while a wait under way is blocked */
	__u64 argument; /* the first of its system call: the address of a futex, say */
	__u64 limit; /* the cgroup whose CPU limit held it back, from limit_id(); or 0 */
	__u64 idle_from; /* when this CPU went idle, if it did since its last entry */
	__u32 interrupt_ns; /* that this CPU has served since then */
	__u32 switches, waker_switches;
	__u32 incarnation, waker_incarnation; /* tell a process from earlier ones with its pid */
	__u16 cpu, queue_cpu;
	__u8 kind;
	__u8 execs; /* rises by one, and wraps, when the thread executes another program */
	__u16 flags;
	__u32 spot; /* see waits/passes.h */
	struct sleeper sleeper;
	/* If a timer ended a wait for the GIL, the tid is that of the holder at that moment. */
	struct waker waker;
};

/* One for each CPU. The two sides write to different cache lines. */
struct journal_cursor {
	__u64 written;
	__u64 dropped;
	__u64 idle_from, interrupt_ns;
	__u32 first, size; /* set by the loader: the CPU's entries, a power of two of them */
	__u64 in_gap, sampled_at;
	__u64 unused;
	__u64 read;
	__u64 unused_too[7];
};

/* Iterators have no journal of their own, and send their entries through the ring buffer. */
struct entry_record {
	struct record_header header;
	struct journal_entry entry;
};

/* A process's command line, with a NUL after each argument. */
struct title_record {
	struct record_header header;
	char comm[COMM_SIZE];
	__u32 pid, tid, incarnation;
	char text[TITLE_SIZE];
};

/* The hierarchies of cgroup v1 each number their cgroups for themselves. That of v2 is 0. */
static inline __u64 limit_id(__u32 hierarchy, __u64 id)
{
	return (__u64)hierarchy << 48 ^ id;
}

static inline bool limit_is_v1(__u64 id)
{
	return id >> 48;
}

/* An entry of the table `reach`, at index pid % REACH_SLOTS. `now` counts seconds of the trace. */
static inline __u64 reach_entry(__u32 pid, __u32 now)
{
	return (__u64)(now + REACH_SECONDS) << 32 | pid;
}
