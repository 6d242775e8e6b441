/* A perf event of some other program, as the BPF side describes it to the loader. */
#pragma once

#include "abi/types.h"

/* perf_event_attr's first version: all that names an event. */
#define ATTR_WORDS 8
#define PMU_NAME_SIZE 32

/* Ids are 0 outside the loader's pid namespace. All is 0 where there is nobody. */
struct perf_actor {
	__u32 pid, tid;
	char comm[COMM_SIZE];
};

enum perf_trait {
	TRAIT_SOFTWARE = 1 << 0,
	TRAIT_OF_TASK = 1 << 1,
	TRAIT_OF_CGROUP = 1 << 2,
	TRAIT_KERNEL_OWNED = 1 << 3,
	TRAIT_HAS_RING = 1 << 4,
};

/* The copies that children inherit are described as the event that was opened. */
struct perf_identity {
	__u64 id, leader_id;
	__u64 attr[ATTR_WORDS];
	struct perf_actor owner, watched;
	char pmu[PMU_NAME_SIZE];
	__s32 cpu; /* -1: any */
	__u32 traits;
};

enum perf_state {
	STATE_OFF,
	STATE_WAITING, /* enabled, but without a counter or its task */
	STATE_COUNTING,
	STATE_ERROR,
	STATE_CLOSED,
};

/* The first word of every record in the ring. Each object numbers its own from RECORD_OWN. */
enum {
	RECORD_SNAPSHOT,
	RECORD_OWN,
};

struct perf_snapshot {
	__u32 kind;
	__u32 state;
	__u64 time_ns;
	__u64 enabled_ns, running_ns; /* with those of its children */
	__s32 on_cpu, idx;
	struct perf_identity event;
};

enum {
	LOSS_RECORDS_FULL,
	LOSS_TOO_MANY_CHILDREN,
	LOSS_PERF_OWN,
};
