/* What the stack collector sends through the ring buffer. */
#pragma once

#include "abi/runtimes.h"

#define MAX_KERNEL_FRAMES 128
#define MAX_PATH_BYTES 2048
#define MAX_NAME_BYTES 256
#define MAPPINGS_PER_RECORD 32
#define MEMORY_PER_RECORD 4096
#define PEEK_SIZE 65536
#define PEEK_ITEMS 256
#define PEEK_ITEM_SIZE 16384
#define IMAGE_PEEK_SIZE 4096
#define BOUNDARY_SLOTS 256

/* Stack ids with a fixed meaning. All others are hashes with the top bit set, or ids of copies. */
enum {
	STACK_NONE,
	STACK_LOST,
	STACK_NEW_THREAD,
	STACK_SKIPPED, /* to save its cost */
};

static inline __u64 stack_id(__u64 hash, enum walk_end end)
{
	return mix(hash, end) | 1ULL << 63;
}

/* A stack that the loader finishes from a copy goes by the copy's id, which is never used again. */
static inline __u64 copy_id(__u64 now, __u32 owner, __u32 role)
{
	return mix(mix(now, owner), role) >> 2 | 1ULL << 62;
}

static inline bool is_copy(__u64 id)
{
	return id >> 62 == 1;
}

static inline __u32 boundary_slot(__u64 address)
{
	return mix(0, address) % BOUNDARY_SLOTS;
}

enum unwind_mode {
	UNWIND_AUTO,
	UNWIND_FP,
	UNWIND_COPY,
};

struct stacks_config {
	__u32 max_stacks;
	__u32 seen_mask;
	__u32 page_shift;
	__u8 unwind_mode;
	bool self_check;
	bool runtimes, lines;
};

enum stack_loss {
	LOSS_RING_FULL,
	LOSS_STACK_STORE_FULL,
	LOSS_KERNEL_UNWINDER,
	LOSS_SELF_CHECK,
	LOSS_PATH_CUT,
	STACK_LOSSES,
};

enum record_kind {
	RECORD_USER_STACK,
	RECORD_KERNEL_STACK,
	RECORD_IMAGE,
	RECORD_CGROUP,
	/* A copy is a series of records from one source, in this order. */
	RECORD_COPY_BEGIN,
	RECORD_COPY_FRAMES,
	RECORD_COPY_MAPPINGS,
	RECORD_COPY_MEMORY,
	RECORD_COPY_END,
	RECORD_WAIT,
	RECORD_WAIT_UNDER_WAY,
	RECORD_TITLE,
	RECORD_JOURNAL_FILLING,
	RECORD_OBJECT,
	RECORD_SCRIPT_CODE,
	RECORD_SCRIPT_THREAD,
	RECORD_LATE_ENTRY, /* of what happened in a pause */
};

#define SOURCE_ITERATOR 0xffffffffU

struct record_header {
	__u32 kind;
	__u32 source; /* of a copy: the CPU, or SOURCE_ITERATOR */
};

/* Records that end in an array are sent only as far as it is filled. */
#define FILLED_ENTRIES(record, array, size) \
	(((size)-offsetof(typeof(*(record)), array)) / sizeof((record)->array[0]))

struct user_stack_record {
	struct record_header header;
	__u64 id;
	__u32 end, depth;
	struct frame frames[MAX_USER_FRAMES];
};

struct kernel_stack_record {
	struct record_header header;
	__u64 id;
	__u64 frames[MAX_KERNEL_FRAMES];
};

/* Names, each with its NUL, from the leaf up. */
struct reversed_path {
	__u32 size;
	__u32 size_in_root; /* of those below the process's root */
	char names[MAX_PATH_BYTES + MAX_NAME_BYTES];
};

/* A thread that has the image mapped, by the ids that the loader sees. */
struct witness {
	__u32 pid, tid;
};

/*
 * Frames in anonymous memory have an edition above their address. The loader raises it, in the
 * image's slot, when code there has been replaced, so that later stacks get ids of their own.
 */
#define EDITION_SHIFT 56
#define EDITION_SLOTS 256

static inline __u32 edition_slot(__u64 image)
{
	return image >> 56;
}

static inline __u64 without_edition(__u64 offset)
{
	return offset & ((1ULL << EDITION_SHIFT) - 1);
}

#define TEXT_PAGE 4096ULL

/* The id of a program's code after it has been moved to other memory, at the same address. */
static inline __u64 moved_text_id(__u64 image)
{
	return image ^ 0x30bed7e7700000f0ULL;
}

struct image_record {
	struct record_header header;
	struct mapping mapping;
	struct witness witness;
	__u64 inode;
	__u64 size;
	__s64 mtime_s, ctime_s;
	__u32 mtime_ns, ctime_ns;
	__u32 inner_pid, uid;
	__u32 device; /* as the kernel encodes it */
	__u32 is_moved_text; /* then offsets count from the first page of the file's code */
	struct reversed_path path;
};

struct cgroup_record {
	struct record_header header;
	__u64 id;
	struct reversed_path path;
};

/* `runtime` is the image of the runtime's file. */
struct script_code_record {
	struct record_header header;
	__u64 id, runtime;
	struct witness witness;
	union {
		union script_facts facts;
		__u8 bytes[sizeof(union script_facts)];
	};
};

/* Asks the loader what the runtime calls this thread. */
struct script_thread_record {
	struct record_header header;
	__u64 runtime, identity;
	struct witness witness;
	__u64 comm[COMM_SIZE / 8];
};

/* What a copy was made for. The loader keeps the latest one for each purpose until it is released.
 */
struct copy_purpose {
	__u32 owner, role;
};

struct copy_record {
	struct record_header header;
	__u64 id;
	struct copy_purpose purpose;
	struct witness witness;
	__u64 switches; /* while the thread's count stays at this, so does its stack; 0: it runs */
	bool new_mappings; /* else the source's last ones still hold */
	__u8 unused[7];
	__u64 space; /* the id that its anonymous image has, or would have */
	struct script_thread thread;
	__u64 comm[COMM_SIZE / 8];
	struct unwind_cursor cursor;
};

struct mappings_record {
	struct record_header header;
	struct mapping mappings[MAPPINGS_PER_RECORD];
};

struct memory_record {
	struct record_header header;
	__u64 address;
	__u8 bytes[MEMORY_PER_RECORD];
};

/* The loader's request for another process's memory, and the answer. */
struct peek {
	__u64 address;
	__u32 size;
	__s32 error;
	__u64 switches;
	__u8 bytes[PEEK_SIZE];
};

/* Many small requests at once. Their answers follow each other in the bytes of the struct peek. */
struct peek_list {
	__u64 count;
	struct peek_item {
		__u64 address, size;
	} items[PEEK_ITEMS];
};

/* A struct peek for memory that must map the file `image`, unless that is 0. It lies in one page.
 */
struct image_peek {
	__u64 image, address;
	__u32 size;
	__s32 error;
	__u8 bytes[IMAGE_PEEK_SIZE];
};
