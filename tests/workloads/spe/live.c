/*
 * The simulated driver over this machine's kernel: the tracking events are real, and a clock event
 * stands in for SPE. Each of its samples becomes a load that missed the TLB.
 */
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "perf/data/writer.h"
#include "simulator.h"

#define SAMPLE_EVERY_NS 500000

/* Under PERF_WRITER_SAMPLE_TYPE. */
struct sample {
	struct perf_event_header head;
	uint64_t id, ip;
	uint32_t pid, tid;
	uint64_t time, cpu;
};

int live_open(struct sim_event *event, unsigned long flags)
{
	struct perf_event_attr attr = event->is.attr;

	if (event->spe) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
		attr.sample_period = SAMPLE_EVERY_NS;
		attr.exclude_kernel = 1;
	}
	event->real_fd =
		(int)syscall(SYS_perf_event_open, &attr, event->pid, event->cpu, -1, flags);
	return event->real_fd < 0 ? -errno : 0;
}

int live_map(struct sim_ring *ring)
{
	void *page = mmap(NULL, getpagesize() + ring->data_size, PROT_READ | PROT_WRITE, MAP_SHARED,
			  ring->owner->real_fd, 0);

	if (page == MAP_FAILED)
		return -errno;
	ring->real_page = page;
	return 0;
}

/* The kernel does so for PMUs that trace, which the clock is not. */
static void announce_first_task(struct sim_ring *ring, const struct sample *sample)
{
	struct sideband record = {
		PERF_RECORD_ITRACE_START, 0, sample->cpu, sample->pid, sample->tid,
		.time = sample->time
	};
	uint8_t bytes[64];

	sideband_add(&record, &sample->pid, 8);
	sim_put_bytes(ring, bytes,
		      sideband_encode(&record, PERF_WRITER_SAMPLE_TYPE, sample->id, bytes));
}

static void convert(struct sim_ring *ring, const struct sample *sample)
{
	const struct operation operation = { { sample->pid, sample->tid, "", 0, 0 },
					     sample->time,
					     sample->ip,
					     .events = 0x36,
					     .class = ACCESS,
					     .latency = 10,
					     .source = -1 };

	if (!ring->last_tid)
		announce_first_task(ring, sample);
	ring->last_tid = sample->tid;
	sim_put_operation(sample->cpu, ring->owner, &operation);
}

static void pump(struct sim_ring *ring)
{
	struct perf_event_mmap_page *page = ring->real_page;
	const uint8_t *data = (uint8_t *)page + getpagesize();
	static union {
		struct sample sample;
		uint8_t bytes[UINT16_MAX];
	} record;

	while (page->data_tail < __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE)) {
		const struct perf_event_header *head =
			(void *)(data + page->data_tail % ring->data_size);
		size_t size = head->size;
		bool is_sample = head->type == PERF_RECORD_SAMPLE;

		for (size_t i = 0; i < size; i++)
			record.bytes[i] = data[(page->data_tail + i) % ring->data_size];
		__atomic_store_n(&page->data_tail, page->data_tail + size, __ATOMIC_RELEASE);
		if (is_sample)
			convert(ring, &record.sample);
		else
			sim_put_bytes(ring, record.bytes, size);
	}
}

void live_pump(void)
{
	for (size_t cpu = 0; cpu < SIM_MAX_CPUS; cpu++)
		if (sim.rings[cpu].real_page)
			pump(&sim.rings[cpu]);
}
