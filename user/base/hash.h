/* uthash, with this program's answer to running out of memory. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/alloc.h"

/* Most keys are a few words, which uthash's own function would take a byte at a time. */
static inline unsigned int hash_key(const void *key, size_t size)
{
	const uint64_t golden = 0x9e3779b97f4a7c15;
	const unsigned char *at = key;
	uint64_t hash = size, word;

	for (; size >= sizeof(word); size -= sizeof(word), at += sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		hash = (hash ^ word) * golden;
		hash ^= hash >> 32;
	}
	for (word = 0; size; size--)
		word = word << 8 | *at++;
	return (unsigned int)((hash ^ word) * golden >> 32);
}

#define HASH_FUNCTION(key, size, hash) ((hash) = hash_key(key, size))
#define uthash_fatal(message) out_of_memory()
#include <uthash.h>

/* The chain at which a table grows. In a large one, each link of a chain is a cache miss. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 8U

/* For tables whose key is one member, compared bytewise. */
#define hash_add(table, member, item) HASH_ADD(hh, table, member, sizeof((item)->member), item)

#define hash_find(table, key) \
	({ \
		typeof(*(table)) *found_; \
		HASH_FIND(hh, table, key, sizeof(*(key)), found_); \
		found_; \
	})

/* Empties the table, and calls release() on each item. */
#define hash_free(table, release) \
	do { \
		typeof(table) item_ = (table), next_; \
		HASH_CLEAR(hh, table); \
		for (; item_; item_ = next_) { \
			next_ = item_->hh.next; \
			release(item_); \
		} \
	} while (0)

/* Removes and releases the items whose `mark` is clear, and clears it in the others. */
#define hash_sweep(table, mark, release) \
	do { \
		typeof(table) item_, next_; \
		HASH_ITER(hh, table, item_, next_) { \
			if (item_->mark) { \
				item_->mark = false; \
				continue; \
			} \
			HASH_DEL(table, item_); /* NOLINT(clang-analyzer-unix.Malloc) */ \
			release(item_); \
		} \
	} while (0)
