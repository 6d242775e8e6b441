/* One CPU's two buffers: the ring of ordinary records, and the AUX area that the hardware fills. */
#pragma once

#include "perf/data/writer.h"
#include "spe/stretches.h"

struct spe_ring {
	uint32_t cpu;
	struct perf_event_mmap_page *page; /* NULL until it is mapped */
	size_t data_size, aux_size;
	uint8_t *aux; /* NULL on a CPU that is not sampled */
	uint64_t trace_bytes;
};

/* Silent. `aux_size` may be 0. */
int spe_ring_map(struct spe_ring *ring, int fd, size_t data_size, size_t aux_size);
void spe_ring_unmap(struct spe_ring *ring);

struct spe_drain {
	struct perf_writer *writer;
	const struct perf_header *layout; /* of the records */
	struct spe_flaws flaws;
};

/*
 * Moves the records to the file, and the trace once there is enough of it, or if `all`. Returns
 * true if the kernel may have disabled the event for want of room.
 */
bool spe_ring_drain(struct spe_ring *ring, struct spe_drain *drain, bool all);

struct perf_time_conv spe_ring_time_conv(const struct spe_ring *ring);
