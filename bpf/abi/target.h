/* Which threads are traced. Ids add to the set; a name and a cgroup narrow it. */
#pragma once

#include "abi/types.h"

#define LOSS_NO_THREAD_STATE (LOSS_SLOTS - 1)
#define LOSS_TARGET_TOO_DEEP (LOSS_SLOTS - 2)

struct target_config {
	__u64 cgroup_id; /* 0: any */
	union {
		char comm[COMM_SIZE];
		__u64 comm_words[COMM_SIZE / 8];
	};
	__u64 comm_mask[COMM_SIZE / 8]; /* the name and its NUL: what follows can be stale */
	bool by_id, by_comm;
	bool inherit;
	__u8 unused[5];
};

enum target_kind {
	TARGET_PROCESS = 1,
	TARGET_THREAD,
	TARGET_COMMAND, /* a process, from its next exec on */
};

/* The key of `target_ids`, which holds ids of the loader's pid namespace while it enrols. */
struct target_id {
	__u32 id;
	__u32 kind;
};
