/*
 * Reads the structures of a runtime in another process. A read that fails gives zeros and sets
 * `failed`, so a decoder can follow a chain of pointers and look once, at the end.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "abi/stacks.h"

#define REMOTE_PAGE 4096
#define REMOTE_PAGES 512

/* Reads a thread's memory, and its count of switches by then, which is 0 while it runs. */
struct peeker {
	bool (*read)(void *context, pid_t tid, uint64_t address, void *to, size_t size,
		     uint64_t *switches);
	void *context;
	/* Reads many places, one after another into `to`. Those that fail are zeros. May be NULL.
	 */
	bool (*gather)(void *context, pid_t tid, const struct peek_item *items, size_t count,
		       void *to);
};

struct remote {
	struct peeker peeker;
	struct witness witness;
	bool failed;
	size_t budget; /* pages, so that no chain in a hostile process can keep us busy */
	uint64_t reads_left;
	struct remote_page {
		uint64_t address, read_ns;
		uint32_t pid; /* 0 in an empty one */
		bool is_there;
		uint8_t bytes[REMOTE_PAGE];
	} pages[REMOTE_PAGES];
	uint64_t since_ns;
};

/* Starts on a new question. Pages that were read from this process after `since_ns` serve again. */
void remote_begin(struct remote *remote, struct witness witness, uint64_t since_ns);

bool remote_read(struct remote *remote, uint64_t address, void *to, size_t size);
/* Past the pages that are kept. Each but the last item must end within PEEK_SIZE - PEEK_ITEM_SIZE.
 */
bool remote_gather(struct remote *remote, const struct peek_item *items, size_t count, void *to);
/* An unsigned number of `size` bytes, up to 8. */
uint64_t remote_number(struct remote *remote, uint64_t address, size_t size);
/* A C string, cut to fit. */
void remote_string(struct remote *remote, uint64_t address, char *to, size_t size);
/* Whether the witness, whose stack is at `sp`, has not run since it had this count of switches. */
bool remote_has_rested(struct remote *remote, uint64_t sp, uint64_t switches);

static inline uint64_t remote_word(struct remote *remote, uint64_t address)
{
	return remote_number(remote, address, 8);
}

static inline int32_t remote_int(struct remote *remote, uint64_t address)
{
	return (int32_t)remote_number(remote, address, 4);
}

static inline uint16_t remote_short(struct remote *remote, uint64_t address)
{
	return remote_number(remote, address, 2);
}

static inline uint8_t remote_byte(struct remote *remote, uint64_t address)
{
	return remote_number(remote, address, 1);
}
