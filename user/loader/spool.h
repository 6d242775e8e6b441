/*
 * A ring buffer, with a queue in our own memory behind it. Some records take milliseconds to
 * handle, and come in bursts; moving the others out of the way meanwhile keeps the ring from
 * filling.
 */
#pragma once

#include <bpf/libbpf.h>
#include <stdint.h>

typedef void (*record_handler)(void *context, const void *record, size_t size);

struct spool {
	struct ring_buffer *ring;
	struct spooled *first, *last;
	size_t count, bytes, ring_size;
	size_t most_bytes; /* may be lowered once it is open */
	uint64_t refilled_ns;
	uint64_t arrived_ns; /* when the record that was last handled left the ring */
	uint64_t received; /* bytes of all records so far */
	record_handler handle;
	void *context;
};

/* The spool must not move afterwards. */
int spool_open(struct spool *spool, const struct bpf_map *ring, record_handler handle,
	       void *context);
/* Takes a zeroed spool too. */
void spool_close(struct spool *spool);
/* Readable when the BPF side asks for attention. */
int spool_fd(const struct spool *spool);

/* Only empties the ring into the queue, so a handler that has to wait may call it. */
void spool_fill(struct spool *spool);
/* Handles records until there are none or the time is up; false in that case. */
bool spool_work(struct spool *spool, uint64_t for_ns);
/* Handles at least all that has been sent so far. */
void spool_catch_up(struct spool *spool);
