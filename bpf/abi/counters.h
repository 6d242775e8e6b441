/* What counters.bpf.c sums. */
#pragma once

#include "abi/types.h"

#define MAX_SHARED_EVENTS 32
#define CGROUP_NAME_SIZE 256

enum account_kind {
	ACCOUNT_FOR_ALL,
	ACCOUNT_PER_THREAD,
	ACCOUNT_PER_CGROUP,
};

enum {
	LOSS_ACCOUNTS_FULL,
	LOSS_CGROUP_UNNAMED,
	LOSS_SWITCH_UNSEEN,
};

struct account_key {
	__u64 who; /* a cgroup's id, or a thread's start time */
	__u32 tid; /* in the initial namespace */
	__u16 cpu; /* 0 for a thread's account, unless CPUs are told apart */
	__u16 period; /* the loader takes a period's accounts once every CPU has moved on */
};

struct reading {
	__u64 count, enabled_ns, running_ns;
};

/* The map holds only as many readings as there are events. */
struct account {
	__u32 pid, tid;
	char comm[COMM_SIZE];
	__u64 failed; /* a bit for each event that could not be read */
	struct reading readings[MAX_SHARED_EVENTS];
};

struct cgroup_entry {
	__u64 parent;
	char name[CGROUP_NAME_SIZE];
};
