/*
 * Who has each GIL. A waiter's sleep is mostly ended by its own timer, so no wakeup tells who kept
 * it waiting. Each waiter sees the holder as it lies down, and one that a release woke is taken for
 * the holder from when it runs.
 */
#pragma once

#include "waits/thread.h"

#define MAX_GILS 1024

/* Where an entry has made room for another, waiters go by the holder that they saw themselves. */
DEFINE_MAP(gil_holders, BPF_MAP_TYPE_LRU_HASH, MAX_GILS, __u64, __u32);

static __always_inline __u64 gil_key(const struct thread *waiter)
{
	return mix(waiter->sleepers[BY_HOOK].pid, waiter->notes.argument);
}

__noinline int gil_set_holder(const struct thread *waiter, __u32 tid)
{
	__u32 *holder;
	__u64 key;

	if (!waiter)
		return 0;
	key = gil_key(waiter);
	holder = bpf_map_lookup_elem(&gil_holders, &key);
	if (holder)
		*holder = tid;
	else
		bpf_map_update_elem(&gil_holders, &key, &tid, BPF_ANY);
	return 0;
}

static __always_inline void gil_refresh_holder(struct thread *waiter)
{
	__u64 key = gil_key(waiter);
	const __u32 *holder = bpf_map_lookup_elem(&gil_holders, &key);

	if (holder)
		waiter->notes.holder = *holder;
}
