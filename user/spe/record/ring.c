#include "spe/record/ring.h"

#include <sys/mman.h>
#include <unistd.h>

#include "spe/record/system.h"

#define load_acquire(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
#define store_release(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)

int spe_ring_map(struct spe_ring *ring, int fd, size_t data_size, size_t aux_size)
{
	size_t size = getpagesize() + data_size;
	int err = spe_system_map(fd, size, 0, (void **)&ring->page);

	ring->data_size = data_size;
	ring->aux_size = aux_size;
	if (err || !aux_size)
		return err;
	ring->page->aux_offset = size;
	ring->page->aux_size = aux_size;
	return spe_system_map(fd, aux_size, (off_t)size, (void **)&ring->aux);
}

void spe_ring_unmap(struct spe_ring *ring)
{
	if (ring->aux)
		munmap(ring->aux, ring->aux_size);
	if (ring->page)
		munmap(ring->page, getpagesize() + ring->data_size);
	ring->aux = NULL;
	ring->page = NULL;
}

struct parts {
	struct cursor first, second;
};

static struct parts parts_of(const uint8_t *buffer, size_t size, uint64_t from, size_t length)
{
	size_t start = from % size, first = MIN(length, size - start);

	return (struct parts){ { .at = buffer + start, .left = first },
			       { .at = buffer, .left = length - first } };
}

static void copy_parts(void *to, struct parts parts)
{
	memcpy(mempcpy(to, parts.first.at, parts.first.left), parts.second.at, parts.second.left);
}

static void drain_records(struct spe_ring *ring, struct spe_drain *drain)
{
	const uint8_t *data = (uint8_t *)ring->page + getpagesize();
	uint64_t head = load_acquire(&ring->page->data_head), tail = ring->page->data_tail;
	uint8_t bytes[UINT16_MAX];

	while (tail < head) {
		struct perf_event_header header;
		struct perf_record record;

		copy_parts(&header, parts_of(data, ring->data_size, tail, sizeof(header)));
		if (header.size < sizeof(header))
			break;
		copy_parts(bytes, parts_of(data, ring->data_size, tail, header.size));
		if (perf_record_parse(drain->layout, bytes, &record))
			spe_flaws_count(&drain->flaws, &record);
		perf_write_bytes(drain->writer, bytes, header.size);
		tail += header.size;
	}
	store_release(&ring->page->data_tail, head);
}

/* The kernel writes no record when it finds the buffer full already, so the file gets ours. */
static void note_silent_truncation(const struct spe_ring *ring, struct spe_drain *drain,
				   uint64_t head)
{
	const uint64_t fields[] = { head, 0, PERF_AUX_FLAG_TRUNCATED };

	perf_write_record(drain->writer, &(struct perf_made_record){
						 PERF_RECORD_AUX, .fields = fields,
						 .size = sizeof(fields), .origin.cpu = ring->cpu });
	drain->flaws.truncations++;
}

static void drain_trace(struct spe_ring *ring, struct spe_drain *drain, uint64_t head)
{
	uint64_t tail = ring->page->aux_tail;
	struct parts parts =
		parts_of(ring->aux, ring->aux_size, tail, MIN(head - tail, ring->aux_size));
	const struct perf_auxtrace chunk = {
		.offset = tail,
		.reference = now_ns(),
		.idx = ring->cpu,
		.tid = PERF_UNKNOWN,
		.cpu = ring->cpu,
	};

	perf_write_trace(drain->writer, chunk, parts.first, parts.second);
	ring->trace_bytes += head - tail;
	store_release(&ring->page->aux_tail, head);
}

bool spe_ring_drain(struct spe_ring *ring, struct spe_drain *drain, bool all)
{
	/* Read first, so that the records that explain this much trace go out before it. */
	uint64_t head = ring->aux ? load_acquire(&ring->page->aux_head) : 0;
	uint64_t used = ring->aux ? head - ring->page->aux_tail : 0;
	const struct spe_flaws before = drain->flaws;
	bool truncated, stopped;

	drain_records(ring, drain);
	if (!ring->aux)
		return false;
	truncated = drain->flaws.truncations > before.truncations;
	if (used >= ring->aux_size - 1 && !truncated)
		note_silent_truncation(ring, drain, head);
	stopped = truncated || drain->flaws.lost_sideband > before.lost_sideband;
	if (truncated)
		head = load_acquire(&ring->page->aux_head);
	if (head == ring->page->aux_tail || !(all || stopped || used >= ring->aux_size / 4))
		return stopped;
	drain_trace(ring, drain, head);
	return true;
}

struct perf_time_conv spe_ring_time_conv(const struct spe_ring *ring)
{
	const volatile struct perf_event_mmap_page *page = ring->page;
	struct perf_time_conv conv;
	uint32_t sequence;

	do {
		sequence = load_acquire(&page->lock);
		conv = (struct perf_time_conv){
			.shift = page->time_shift,
			.mult = page->time_mult ?: 1, /* perf divides by it, valid or not */
			.zero = page->time_zero,
			.cycles = page->time_cycles,
			.mask = page->time_mask,
			.cap_zero = page->cap_user_time_zero,
			.cap_short = page->cap_user_time_short,
		};
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
	} while (sequence & 1 || sequence != page->lock);
	return conv;
}
