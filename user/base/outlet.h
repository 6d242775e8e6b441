/*
 * A queue in front of a descriptor, emptied by a thread, so that writing never waits for a reader.
 *
 * The queue takes all that it is given, since only its user knows what can be left out whole. The
 * user bounds it, by looking at outlet_pending() before each message, event or report.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct outlet;

/* Called in the outlet's thread. Returns 0 or a negative errno. */
typedef int outlet_put(void *context, const char *data, size_t size);

/*
 * `put` writes to `fd`. If `neighbour`, which may be NULL, leads to the same file, the two share a
 * thread, and their bytes arrive in the order given. Returns a negative errno, and says nothing.
 */
int outlet_open(struct outlet **outlet, int fd, outlet_put *put, void *context,
		const struct outlet *neighbour);
/* Waits until all is written. Takes NULL too. */
void outlet_close(struct outlet *outlet);

void outlet_add(struct outlet *outlet, const char *data, size_t size);
/* Has the thread call `last_step` with the context, after what has been added so far. */
void outlet_call(struct outlet *outlet, int (*last_step)(void *context));

/* The bytes that are not yet written. */
size_t outlet_pending(const struct outlet *outlet);
/* The first failure, after which all is discarded; else 0. */
int outlet_error(const struct outlet *outlet);
/* Whether the reader has taken less than 4 KiB in a second, or a regular file nothing in five. */
bool outlet_is_stalled(const struct outlet *outlet);
/* Returns whether all was done within `ns`. */
bool outlet_wait(const struct outlet *outlet, uint64_t ns);

/* An outlet_put for the descriptor that `context` points to. */
int put_to_descriptor(void *context, const char *data, size_t size);
