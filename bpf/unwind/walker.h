/* Scratch space for one user stack. */
#pragma once

#include "abi/stacks.h"
#include "unwind/maple.h"

#define WINDOW_SIZE 2048

struct stack_memory {
	struct unwind_cursor cursor;
	__u64 window_start, window_size;
	__u64 window[WINDOW_SIZE / 8];
	bool uncached; /* for the self-check */
};

/* Tells this address space from all others, and its present mappings from its earlier ones. */
struct space_version {
	__u64 id;
	__u64 changes;
};

struct copy_range {
	__u64 from, to;
};

#define SHAPES 1024
#define SHAPE_WORDS 64

/* See unwind/shapes.h. Places count words from the stack pointer. */
struct shape {
	__u32 tag;
	__u16 end; /* beyond the last place */
	__u8 count;
	__u8 by_frame_pointer : 1, by_first_frame_pointer : 1;
	__u16 places[SHAPE_WORDS];
} __attribute__((aligned(8)));

/* Kernel pointers are plain numbers here, so that global functions may be given them. */
struct walker {
	struct stack_memory memory;
	__u64 task, mm, registers;
	struct space_version space;
	struct mapping here, before; /* the last two entered: most stacks need no others */
	struct mapping kept[2]; /* those, during the self-check */
	__u64 hash;
	__u16 strides[2048]; /* between return addresses, by the low bits of the first */
	__u32 source;
	struct frame frame; /* the last one that was not a plain one */
	struct unwind_rule rule; /* of that frame */
	__u64 scanned; /* how far back the search for a sign has come */
	__u32 sign;
	bool is_fleeting; /* the stack has JIT code, whose name must be looked up while it holds */
	struct script_walk script;
	struct shape shape; /* that is being learned */
	__u64 fp_saved_at, draws;
	__u8 debts[SHAPES];
	bool learns;

	struct maple_cursor areas;
	struct mapping found;
	struct space_version space_sent; /* whose mappings the loader has from this source */
	__u64 copy_id, copy_debt_ns;
	struct copy_range ranges[2];
	__u32 mappings_held;
	bool copy_failed;
	struct mappings_record mappings;
	union {
		struct image_record image;
		struct cgroup_record cgroup;
		struct copy_record copy;
		struct memory_record page;
		struct script_code_record code;
		struct script_thread_record named_thread;
	};
	struct user_stack_record stack;
};

/* For the hooks, which run with interrupts off and so never on top of one another. */
DEFINE_MAP(walkers, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, struct walker);

/* For the iterators, which the hooks can interrupt, and of which the loader runs one at a time. */
static struct walker iterator_walker;
