/*
 * Reading maps that programs are still writing to.
 *
 * Sums are kept in two halves, which keys tell apart. The loader turns the programs to the other
 * half, makes sure that none is still at work in the finished one, and then drains that:
 *
 *	with one switch for all CPUs:	epoch_switch(), probes_quiesce(), map_drain()
 *	where each CPU must first close its own books:	program_call_on() for each, map_drain()
 */
#pragma once

#include <bpf/libbpf.h>
#include <stdint.h>

/* Turns the programs that read `*epoch` to the other half. Returns the finished one, 0 or 1. */
static inline uint64_t epoch_switch(volatile __u64 *epoch)
{
	return __atomic_fetch_add(epoch, 1, __ATOMIC_SEQ_CST) & 1;
}

/*
 * Calls visit() with each key that the map has now. It may change the map. An error of its own
 * ends the walk, and is passed on untold.
 */
int map_each_key(const struct bpf_map *map, int (*visit)(void *context, const void *key),
		 void *context);

struct map_drain {
	/* Whether a key lies in the half that nothing writes now. Without this function, all do. */
	bool (*is_finished)(void *context, const void *key);
	/* `value` is lent, and may be changed. To drop all entries, leave out both functions. */
	void (*take)(void *context, const void *key, void *value);
	void *context;
	/* If set, an entry that cannot be read is counted here, for a loss. Else it is an error. */
	uint64_t *unreadable;
};

/* Moves the finished entries out of a hash map that is not per-CPU. */
int map_drain(const struct bpf_map *map, const struct map_drain *drain);

/* Passes each CPU's value of one entry of a per-CPU array to add(), if any, and zeroes it. */
int percpu_drain(const struct bpf_map *map, __u32 index, void (*add)(void *sum, const void *value),
		 void *sum);

/* Says that a call on the map failed with `err`, and returns that. */
int map_failed(int err, const struct bpf_map *map);
