/*
 * sampler SCENE...: samples faster than a low kernel.perf_event_max_sample_rate allows, on CPU 0.
 * For each event it prints what the event's own ring buffer says of throttling.
 */
#include <sys/mman.h>

#include "events.h"

#define RING_PAGES 256
#define SHORT_PERIOD 20000
#define LONG_PERIOD (50 * MS)
#define SAMPLE_MS 400
#define SPIN_MS 2500
#define NAP_MS 30
#define MIN_EPISODES 10
#define PATIENCE_MS 30000

struct throttle_record {
	struct perf_event_header header;
	uint64_t time, id, stream_id;
};

struct sampler {
	int fd;
	struct perf_event_mmap_page *ring;
};

static struct sampler open_sampler(uint32_t type, uint64_t period, enum scope scope, bool ring)
{
	/* Config 0 is cycles, or cpu-clock. */
	const struct perf_event_attr attr = {
		.type = type,
		.sample_period = period,
		.sample_type = PERF_SAMPLE_IP,
		.disabled = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
	struct sampler sampler = { open_event(attr, scope), NULL };

	if (ring) {
		sampler.ring = mmap(NULL, (size_t)(RING_PAGES + 1) * getpagesize(),
				    PROT_READ | PROT_WRITE, MAP_SHARED, sampler.fd, 0);
		MUST(sampler.ring != MAP_FAILED);
	}
	enable(sampler.fd, true);
	return sampler;
}

struct tally {
	unsigned long long seen[PERF_RECORD_MAX], throttled_ns, first_ns;
};

static struct tally read_ring(const struct perf_event_mmap_page *ring)
{
	uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE), began = 0;
	struct tally tally = {};

	MUST(head < ring->data_size / 2);
	for (uint64_t at = 0; at < head;) {
		const struct throttle_record *record =
			(const void *)((const char *)ring + ring->data_offset + at);

		tally.seen[record->header.type % PERF_RECORD_MAX]++;
		if (record->header.type == PERF_RECORD_THROTTLE) {
			began = record->time;
			tally.first_ns = tally.first_ns ?: began;
		}
		if (record->header.type == PERF_RECORD_UNTHROTTLE)
			tally.throttled_ns += record->time - began;
		at += record->header.size;
	}
	return tally;
}

static void tell_ring(const struct perf_event_mmap_page *ring)
{
	const struct tally tally = read_ring(ring);

	printf(", \"samples\": %llu, \"throttles\": %llu, \"unthrottles\": %llu, "
	       "\"throttled_ns\": %llu, \"first_ns\": %llu",
	       tally.seen[PERF_RECORD_SAMPLE], tally.seen[PERF_RECORD_THROTTLE],
	       tally.seen[PERF_RECORD_UNTHROTTLE], tally.throttled_ns, tally.first_ns);
}

static void finish(const char *name, struct sampler sampler)
{
	enable(sampler.fd, false);
	printf("{\"name\": \"%s\", \"id\": %llu, \"pid\": %d, \"running_ns\": %llu", name,
	       id_of(sampler.fd), getpid(), read_event(sampler.fd).running_ns);
	if (sampler.ring) {
		tell_ring(sampler.ring);
		munmap(sampler.ring, (size_t)(RING_PAGES + 1) * getpagesize());
	}
	puts("}");
	close(sampler.fd);
}

/* An emulated CPU that takes turns with a busy one seldom gets enough samples into one tick. */
static void sample(const char *name, uint32_t type, uint64_t period, unsigned int episodes)
{
	struct sampler sampler = open_sampler(type, period, ON_CPU_0, true);
	int64_t deadline = now_ns() + PATIENCE_MS * MS;

	do
		spin(SAMPLE_MS);
	while (read_ring(sampler.ring).seen[PERF_RECORD_THROTTLE] < episodes &&
	       now_ns() < deadline);
	finish(name, sampler);
}

static void without_rings(void)
{
	struct sampler fast = open_sampler(PERF_TYPE_SOFTWARE, SHORT_PERIOD, ON_CPU_0, false);
	struct sampler slow = open_sampler(PERF_TYPE_SOFTWARE, LONG_PERIOD, ON_CPU_0, false);

	spin(SAMPLE_MS);
	finish("fast", fast);
	finish("slow", slow);
}

/* Mostly falls asleep throttled, and so stays throttled for far longer than it runs. */
static void napping(void)
{
	struct sampler sampler =
		open_sampler(PERF_TYPE_SOFTWARE, SHORT_PERIOD, ON_THIS_THREAD, true);

	for (int i = 0; i < SAMPLE_MS / NAP_MS; i++) {
		spin(10);
		usleep(NAP_MS * 1000);
	}
	finish("napping", sampler);
}

int main(int argc, char **argv)
{
	run_on(0);
	gate("ready");
	for (int i = 1; i < argc; i++) {
		const char *period = strchr(argv[i], '=');

		if (strcmp(argv[i], "ringless") == 0)
			without_rings();
		else if (strcmp(argv[i], "napping") == 0)
			napping();
		else if (strcmp(argv[i], "spin") == 0)
			spin(SPIN_MS);
		else if (strcmp(argv[i], "cycles") == 0)
			sample("cycles", PERF_TYPE_HARDWARE, 5ULL * SHORT_PERIOD, 0);
		else if (period)
			sample("clock", PERF_TYPE_SOFTWARE, strtoull(period + 1, NULL, 10), 0);
		else
			sample("clock", PERF_TYPE_SOFTWARE, SHORT_PERIOD, MIN_EPISODES);
	}
	gate("done");
	return 0;
}
