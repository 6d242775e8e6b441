/* Whatever a program cannot record, it counts. The loader names each counter. */
#pragma once

#include "lib/base.h"

DEFINE_MAP(losses, BPF_MAP_TYPE_PERCPU_ARRAY, LOSS_SLOTS, __u32, __u64);

/* Atomic, as an interrupt may count on top of the program that it interrupted. Returns 0. */
static __always_inline int count_loss(__u32 reason)
{
	__u64 *count = array_at(&losses, reason);

	if (count)
		__sync_fetch_and_add(count, 1);
	return 0;
}
