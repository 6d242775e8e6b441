/*
 * Finds memory areas by reading the kernel's own tree of them, as its RCU readers do.
 *
 * bpf_find_vma cannot serve: with interrupts off it works once per event. A copy of the mappings
 * kept by the loader would lag behind every exec and dlopen, and nothing reports those to it
 * without perf_event_open. Nodes are only ever read through probe reads, callers check the area
 * that they get, and the loader tries all this on itself before it starts.
 */
#pragma once

#include "lib/base.h"
#include "mm.h"

#define MAPLE_NODE_WORDS 32
#define MAPLE_MAX_HEIGHT 8

enum {
	MAPLE_LEAF = 1,
	MAPLE_RANGE,
	MAPLE_RANGE_WITH_GAPS
};

/* A node is its parent, its pivots, then one more slot than pivots. */
#define MAPLE_PIVOTS 15
#define MAPLE_PIVOTS_WITH_GAPS 9

struct maple_cursor {
	__u64 node[MAPLE_NODE_WORDS];
	__u64 entry; /* in the slot last chosen: a node, an area, or 0 for a hole */
	__u64 last; /* the highest address that it covers */
	__u64 leaf_last; /* likewise for the leaf in `node` */
};

/* Chooses the slot of `node` for `address`. `last` comes in as the node's own limit. */
static __always_inline void choose_slot(struct maple_cursor *cursor, __u64 address, int pivots)
{
#pragma unroll
	for (int i = 0; i < pivots; i++) {
		__u64 pivot = cursor->node[1 + i];

		if (pivot >= address || (i && !pivot)) {
			cursor->entry = cursor->node[1 + pivots + i];
			cursor->last = pivot ?: cursor->last;
			return;
		}
	}
	cursor->entry = cursor->node[1 + pivots + pivots];
}

/* Moves from the node in `entry` to its slot for `address`. Returns the node's type, or 0. */
__noinline int maple_descend(struct maple_cursor *cursor, __u64 address)
{
	__u64 node, type;

	if (!cursor)
		return 0;
	node = cursor->entry & ~0xffULL;
	type = cursor->entry >> 3 & 0xf;
	/* A node that has been replaced is its own parent. */
	if (bpf_probe_read_kernel(cursor->node, sizeof(cursor->node), (void *)node) ||
	    (cursor->node[0] & ~0xffULL) == node)
		return 0;
	cursor->leaf_last = cursor->last;
	if (type == MAPLE_RANGE_WITH_GAPS)
		choose_slot(cursor, address, MAPLE_PIVOTS_WITH_GAPS);
	else if (type == MAPLE_LEAF || type == MAPLE_RANGE)
		choose_slot(cursor, address, MAPLE_PIVOTS);
	else
		return 0;
	return type;
}

/* Leaves the cursor at the area, or hole, that holds `address`. Starts over if the tree changes. */
__noinline int maple_seek(struct maple_cursor *cursor, __u64 mm, __u64 address)
{
	int type = 0;

	if (!cursor)
		return false;
	for (int step = 0; step < 2 * MAPLE_MAX_HEIGHT; step++) {
		if (!type) {
			cursor->entry = (__u64)BPF_CORE_READ((struct mm_struct *)mm, mm_mt.ma_root);
			cursor->last = ~0ULL;
		}
		type = maple_descend(cursor, address);
		if (type == MAPLE_LEAF)
			return true;
	}
	return false;
}

/* Moves to the next area or hole. False after the last. */
__noinline int maple_next(struct maple_cursor *cursor, __u64 mm)
{
	__u64 address;

	if (!cursor || cursor->last == ~0ULL)
		return false;
	address = cursor->last + 1;
	if (address > cursor->leaf_last)
		return maple_seek(cursor, mm, address);
	cursor->last = cursor->leaf_last;
	choose_slot(cursor, address, MAPLE_PIVOTS);
	return true;
}
