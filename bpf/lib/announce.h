/* The ring buffer, and the set of ids that the loader has been told of. */
#pragma once

#include "abi/stacks.h"
#include "lib/loss.h"

#define SEEN_PROBES 32

const volatile struct stacks_config stacks = {};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 22);
} records SEC(".maps");

/*
 * Open addressing, without locks: CPUs that race can only overwrite each other's entry, and then
 * something is announced twice. The loader keeps it at most half full.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} seen SEC(".maps");

/*
 * A loader that means to forget what is no longer in use empties `seen` and raises this. No cache
 * may then answer with an id that has not been announced again.
 */
__u32 generation;

__u64 stack_count WRITTEN_BY_ALL;
__u64 self_checks;
__u64 disagreement[2]; /* the last: by the caches, and afresh */

/* The size of a record up to entry `count` of its closing array, in a way the verifier accepts. */
#define filled_size(record, array, count) \
	({ \
		__u64 size_ = offsetof(typeof(*(record)), array) + \
			      (__u64)(count) * sizeof((record)->array[0]); \
		asm volatile("if %0 <= %1 goto +1; %0 = %1" \
			     : "+r"(size_) \
			     : "i"(sizeof(*(record)))); \
		size_; \
	})

/* Whether the ring buffer is more than `eighths` full. */
static __always_inline bool ring_above(__u64 eighths)
{
	return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) * 8 >
	       bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) * eighths;
}

/*
 * A wakeup is an interrupt, and the loader polls anyway. It is woken only to reach a process's
 * files while that lives, or to make room.
 */
static __always_inline bool send(void *record, __u64 size, bool urgent)
{
	return !bpf_ringbuf_output(&records, record, size,
				   urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

enum sighting {
	SIGHTING_NEW,
	SIGHTING_KNOWN,
	SIGHTING_NO_ROOM,
};

static __always_inline __u64 *seen_slot(__u64 id, __u32 probe)
{
	return array_at(&seen, ((id >> 16) + probe) & stacks.seen_mask);
}

__noinline int look_up_seen(__u64 id, bool remember)
{
	for (__u32 i = 0; i < SEEN_PROBES; i++) {
		__u64 *slot = seen_slot(id, i);

		if (!slot)
			break;
		if (*slot == id)
			return SIGHTING_KNOWN;
		if (*slot)
			continue;
		if (remember)
			*slot = id;
		return SIGHTING_NEW;
	}
	return SIGHTING_NO_ROOM;
}

static __always_inline bool needs_announcing(__u64 id)
{
	enum sighting sighting = look_up_seen(id, false);

	if (sighting == SIGHTING_NO_ROOM)
		count_loss(LOSS_STACK_STORE_FULL);
	return sighting == SIGHTING_NEW;
}

/* For what look_up_seen() does not know. If it fails, the next sighting tries again. */
static __always_inline bool announce(__u64 id, void *record, __u64 size, bool urgent)
{
	if (!send(record, size, urgent))
		return count_loss(LOSS_RING_FULL);
	look_up_seen(id, true);
	return true;
}

/* Returns the id, or STACK_LOST. */
static __always_inline __u64 announce_stack(__u64 id, void *record, __u64 size, bool urgent)
{
	const __u64 *first = seen_slot(id, 0);
	enum sighting sighting = first && *first == id ? SIGHTING_KNOWN : look_up_seen(id, false);

	if (sighting == SIGHTING_KNOWN)
		return id;
	if (sighting == SIGHTING_NO_ROOM || stack_count >= stacks.max_stacks) {
		count_loss(LOSS_STACK_STORE_FULL);
		return STACK_LOST;
	}
	if (!announce(id, record, size, urgent || ring_above(1)))
		return STACK_LOST;
	__sync_fetch_and_add(&stack_count, 1);
	return id;
}

static __always_inline void self_check(__u64 cached, __u64 fresh)
{
	__sync_fetch_and_add(&self_checks, 1);
	if (cached == fresh)
		return;
	count_loss(LOSS_SELF_CHECK);
	disagreement[0] = cached;
	disagreement[1] = fresh;
}
