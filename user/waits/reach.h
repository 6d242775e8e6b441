/* Gives stacks to the processes that are blamed: the loader's half of waits/reach.h. */
#pragma once

#include <stdint.h>

#include "abi/journal.h"

/* The BPF object's variables. */
struct reach {
	__u64 *table;
	const __u32 *clock;
};

static inline void reach_blame(const struct reach *reach, uint32_t pid)
{
	__u64 *slot = &reach->table[pid % REACH_SLOTS], entry = reach_entry(pid, *reach->clock);

	if (*slot != entry)
		*slot = entry;
}
