/* The simulated hardware and its buffers, on a thread of its own. */
#include <sys/eventfd.h>

#include "base/cleanup.h"
#include "simulator.h"

#define OPERATIONS 40000
#define TS_ENABLE 1
#define TYPE_FILTERS_AT 32 /* branch, load, store */
#define COLLISION_EVERY 50

#define load(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
#define store(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)

void sim_pause(void)
{
	pthread_mutex_unlock(&sim.lock);
	usleep(200);
	pthread_mutex_lock(&sim.lock);
}

static void wake_reader(const struct sim_ring *ring)
{
	eventfd_write(ring->owner->fd, 1);
}

static struct sim_event *find_event(uint32_t cpu, bool spe)
{
	for (struct sim_event *event = sim.events; event < sim.events + sim.event_count; event++)
		if (event->cpu == (int)cpu && event->spe == spe && event->has_output)
			return event;
	return NULL;
}

void sim_put_bytes(struct sim_ring *ring, const void *bytes, size_t size)
{
	uint8_t *data = (uint8_t *)ring->page + getpagesize();
	uint64_t head;

	while ((head = ring->page->data_head) + size - load(&ring->page->data_tail) >
	       ring->data_size) {
		wake_reader(ring);
		sim_pause();
	}
	for (size_t i = 0; i < size; i++)
		data[(head + i) % ring->data_size] = ((const uint8_t *)bytes)[i];
	store(&ring->page->data_head, head + size);
}

static void put_record(const struct sim_event *event, const struct sideband *record)
{
	const struct perf_event_attr *attr = &event->is.attr;
	uint8_t bytes[sizeof(record->body) + 64];
	size_t size = sideband_encode(record, attr->sample_id_all ? attr->sample_type : 0,
				      100 + (event - sim.events), bytes);

	sim_put_bytes(&sim.rings[record->cpu], bytes, size);
}

static void publish(struct sim_ring *ring)
{
	store(&ring->page->aux_head, ring->head);
	if (ring->head - load(&ring->page->aux_tail) >=
	    (ring->owner->is.attr.aux_watermark ?: ring->page->aux_size / 2))
		wake_reader(ring);
}

void sim_end_stretch(uint32_t cpu, uint64_t flags)
{
	struct sim_ring *ring = &sim.rings[cpu];
	struct sideband record = { PERF_RECORD_AUX, .cpu = cpu };

	if (!ring->aux || (ring->head == ring->page->aux_head && !flags))
		return;
	sideband_add(&record,
		     (uint64_t[]){ ring->page->aux_head, ring->head - ring->page->aux_head, flags },
		     24);
	put_record(ring->owner, &record);
	publish(ring);
}

static bool passes_filter(const union spe_attr *event, const struct operation *operation)
{
	const struct perf_event_attr *attr = &event->attr;
	unsigned int wanted = attr->config >> TYPE_FILTERS_AT & 7, is = operation->class == BRANCH;

	if (operation->class == ACCESS)
		is = (operation->subclass & 1 ? 4 : 2) |
		     ((operation->subclass & 0xe6) == 6 ? 4 : 0);
	return (!wanted || wanted & is) && (operation->events & attr->config1) == attr->config1 &&
	       !(operation->events & event->words[SPE_CONFIG3_WORD]) &&
	       operation->latency >= attr->config2 &&
	       !(operation->file == KERNEL ? attr->exclude_kernel : attr->exclude_user);
}

static void put_trace(struct sim_ring *ring, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		ring->aux[ring->head++ % ring->page->aux_size] = bytes ? bytes[i] : 0;
}

/* The three ways in which the real driver meets a full buffer, in turn. Each disables the event. */
static void overrun(uint32_t cpu, const uint8_t *record, size_t unpadded)
{
	struct sim_ring *ring = &sim.rings[cpu];
	size_t room = ring->limit - ring->head;
	uint64_t way = sim.flaws.truncations++ % 3;

	if (way == 0 && room) {
		put_trace(ring, record, MIN(room, unpadded));
		sim.flaws.cut++;
		sim_end_stretch(cpu, PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL);
	} else {
		put_trace(ring, NULL, room);
		sim_end_stretch(cpu, way == 2 ? 0 : PERF_AUX_FLAG_TRUNCATED);
	}
	while (load(&ring->page->aux_tail) != ring->head || !ring->owner->enabled) {
		ring->owner->enabled = false;
		while (!ring->owner->enabled)
			sim_pause();
	}
	ring->limit = 0;
}

void sim_put_operation(uint32_t cpu, const struct sim_event *event,
		       const struct operation *operation)
{
	const struct packing packing = { !sim_has("SIM_UNPRIVILEGED") && !sim_has("SIM_LIVE"),
					 event->is.attr.config & TS_ENABLE, false };
	struct sim_ring *ring = &sim.rings[cpu];
	uint8_t record[LONGEST_RECORD];
	size_t unpadded, size = operation_encode(operation, packing, 0, record, &unpadded);
	size_t gap = -ring->head % size; /* after which no record wraps */

	if (!ring->aux || !passes_filter(&event->is, operation))
		return;
	ring->limit = ring->limit ?: ring->head + ring->page->aux_size - 1;
	if (sim_has("SIM_OVERRUN") && ring->head + gap + size > ring->limit) {
		put_trace(ring, NULL, MIN(gap, ring->limit - ring->head));
		return overrun(cpu, record, unpadded);
	}
	while (ring->head + gap + size - load(&ring->page->aux_tail) >= ring->page->aux_size - 1) {
		sim_end_stretch(cpu, 0);
		sim_pause();
	}
	put_trace(ring, NULL, gap);
	put_trace(ring, record, size);
	truth_count(operation);
}

static void on_operation(uint32_t cpu, const struct operation *operation)
{
	struct sim_ring *ring = &sim.rings[cpu];
	const struct sim_event *event = find_event(cpu, true);
	static uint64_t stretches;

	if (!event || !event->enabled)
		return;
	/* A switch ends a stretch. The last one ends only when the event is disabled. */
	if (ring->last_tid != operation->task.tid && !sim_has("SIM_OVERRUN")) {
		bool collision = sim_has("SIM_COLLIDE") && ++stretches % COLLISION_EVERY == 0;

		sim.flaws.collisions += collision;
		sim_end_stretch(cpu, collision ? PERF_AUX_FLAG_COLLISION : 0);
	}
	ring->last_tid = operation->task.tid;
	sim_put_operation(cpu, event, operation);
}

static void on_sideband(const struct sideband *record)
{
	const struct sim_event *event = find_event(record->cpu, false);
	const struct perf_event_attr *attr = event ? &event->is.attr : NULL;

	if (!event || !event->enabled)
		return;
	if ((record->type == PERF_RECORD_MMAP2 && attr->mmap && attr->mmap2) ||
	    (record->type == PERF_RECORD_COMM && attr->comm) ||
	    (record->type == PERF_RECORD_FORK && attr->task) ||
	    (record->type >= PERF_RECORD_SWITCH && attr->context_switch))
		put_record(event, record);
}

static bool has_execed(pid_t pid)
{
	autofree char *own = read_first_line("/proc/self/comm");
	autofree char *theirs = read_first_line("/proc/%d/comm", pid);

	return theirs && !streq(own, theirs);
}

static bool all_enabled(void)
{
	size_t open = 0, enabled = 0;

	for (struct sim_event *event = sim.events; event < sim.events + sim.event_count; event++) {
		if (event->is.attr.enable_on_exec && has_execed(event->pid)) {
			event->is.attr.enable_on_exec = 0;
			event->enabled = true;
		}
		open += event->has_output;
		enabled += event->enabled;
	}
	return open && enabled == open;
}

void sim_write_truth(void)
{
	const char *path = getenv("SIM_TRUTH");
	autofree char *partial = xasprintf("%s.partial", path ?: "");
	FILE *out = path ? fopen(partial, "w") : NULL;

	if (!out)
		return;
	truth_write(out, &sim.flaws);
	fclose(out);
	rename(partial, path);
}

void *sim_run(UNUSED void *unused)
{
	struct world world = { 7,
			       OPERATIONS,
			       40,
			       .sve = true,
			       .kernel = true,
			       .on_sideband = on_sideband,
			       .on_operation = on_operation };

	pthread_mutex_lock(&sim.lock);
	while (sim_has("SIM_LIVE")) {
		live_pump();
		sim_pause();
	}
	while (!all_enabled())
		sim_pause();
	world.cpu_wide = find_event(WORLD_CPUS, false) && find_event(WORLD_CPUS, false)->pid == -1;
	world_run(&world);
	sim_write_truth();
	pthread_mutex_unlock(&sim.lock);
	return NULL;
}
