/* What the loader tells the BPF side of language runtimes, and how their frames come back. */
#pragma once

#include "abi/unwind.h"
#include "runtimes/hotspot/layout.h"
#include "runtimes/python/layout.h"
#include "runtimes/v8/layout.h"

#define MAX_RUNTIMES 32
#define RUNTIME_SEGMENTS 4
#define MAX_RESIDENTS 4096
#define THREAD_NAME_SLOTS 8192
#define SCRIPT_BUFFER_BYTES 1024

enum runtime_kind {
	RUNTIME_NONE,
	RUNTIME_PYTHON,
	RUNTIME_HOTSPOT,
	RUNTIME_V8,
};

struct runtime_layout {
	__u64 image; /* the file that holds the runtime; 0 in a free slot */
	__u32 trust_ns; /* the longest that code at an address is taken to be the same, unchecked */
	__u8 kind;
	bool on_stack; /* its frames lie between the native ones */
	__s8 slots[3]; /* from the frame pointer: the words that tell such frames apart */
	union {
		struct python_layout python;
		struct hotspot_layout hotspot;
		struct v8_layout v8;
	};
};

struct runtime_slot {
	struct runtime_layout layout;
	struct runtime_segment {
		__u64 end; /* in the file */
		__u64 skew; /* its address less its offset */
	} segments[RUNTIME_SEGMENTS];
};

struct runtime_table {
	__u32 count, on_stack; /* of the slots that have a kind; of those that are on_stack */
	struct runtime_slot slots[MAX_RUNTIMES];
};

/* The runtime of one address space. With an `image` of 0 it has none. */
struct resident {
	__u64 image, bias;
	__u64 slot;
};

/* How far the process has moved the addresses of the file that `mapping` is part of. */
static inline __u64 runtime_bias(const struct runtime_slot *slot, const struct mapping *mapping)
{
	__u64 skew = 0;

	for (int i = RUNTIME_SEGMENTS - 1; i >= 0; i--)
		if (mapping->offset < slot->segments[i].end)
			skew = slot->segments[i].skew;
	return mapping->start - mapping->offset - skew;
}

/*
 * A script frame has the id of its code in place of an image, and a position in that code. Frames
 * that do not lie on the native stack follow all of that, after a frame of IMAGE_SCRIPTS.
 */
#define IMAGE_SCRIPTS 0x5c21b7000000000aULL
#define SCRIPT_BIT (1ULL << 63)

static inline struct frame script_frame(__u64 code, __u64 position)
{
	return (struct frame){ code, position | SCRIPT_BIT };
}

static inline bool is_script_frame(struct frame frame)
{
	return frame.offset & SCRIPT_BIT && !(frame.image & IMAGE_ANONYMOUS) &&
	       frame.image != IMAGE_NOWHERE;
}

static inline __u64 script_code_id(__u64 hash)
{
	return (hash | 2) & ~IMAGE_ANONYMOUS;
}

union script_facts {
	struct python_facts python;
	struct hotspot_facts hotspot;
	struct v8_facts v8;
};

/* What a thread was doing, besides what its registers say. */
struct script_thread {
	__u64 pointer; /* to its thread-local storage */
	__u64 futex; /* that it waits on, or 0 */
};

/* The state of a walk through a runtime's frames. See runtimes/walk.h. */
struct script_walk {
	struct runtime_layout layout; /* of kind RUNTIME_NONE if the process has none */
	__u64 bias, space, now;
	struct script_thread thread;

	/* Results. */
	__u64 lock; /* the runtime's own lock that the thread waits for, or 0 */
	__u64 self, holder; /* the pthread_t of the thread, and of that lock's holder; or 0 */
	__u64 identity; /* leads the loader to the runtime's name for the thread; or 0 */

	/* For the runtime's walk to use as it likes. */
	__u64 next, outer, state;
	__u32 shape;
	__u64 buffer_start, buffer_size;
	__u64 buffer[SCRIPT_BUFFER_BYTES / 8];
};

/* What a runtime calls a thread, at the index tid % THREAD_NAME_SLOTS. */
struct thread_name {
	__u64 key; /* from thread_name_key() */
	__u64 name[COMM_SIZE / 8];
};

/* It changes with the kernel's name for the thread, as in exec, and if `name` is half written. */
static inline __u64 thread_name_key(__u32 pid, __u32 tid, const __u64 *comm, const __u64 *name)
{
	return mix(mix((__u64)pid << 32 | tid, comm[0] ^ name[1]), comm[1] ^ name[0]);
}
