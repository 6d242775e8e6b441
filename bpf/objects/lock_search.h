/* The part of a search that the finders of locks use. */
#pragma once

#include "abi/objects.h"
#include "unwind/maple.h"

#define KNOWN_VARIABLES 16

/* glibc's pthread_mutex_t, which is the same on both architectures. */
struct glibc_mutex {
	__u32 lock, count, owner, users, kind, spins;
	__u64 robust_links[2];
};

/* The start of its pthread_rwlock_t. */
struct glibc_rwlock {
	__u32 readers, writers, phase_futex, writers_futex;
	__u64 padding;
	__u32 writer, shared;
};

struct lock_search {
	union {
		struct glibc_mutex mutex;
		struct glibc_rwlock rwlock;
	};
	/* Results besides the holder, for a look at hung threads. */
	__u32 absent_owner; /* the id in a futex, if no thread that can hold it has that id */
	__u64 holding_file; /* the open file that a flock or an OFD lock belongs to */
	bool held_by_process; /* any thread of the holder's may let go */

	struct known_variable {
		__u64 key;
		struct variable_place place;
	} variables[KNOWN_VARIABLES];
	struct maple_cursor areas;
	struct image_record image;
};
