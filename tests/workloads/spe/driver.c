/* The system calls of the simulated driver, with the real one's rules. */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "simulator.h"
#include "spe/record/system.h"

#define FILTER_BITS UINT64_C(0xffff0000ff00f0aa)
#define V1P2_FILTER_BITS (FILTER_BITS | 1 << 6 | 1 << 11 | 3 << 17)
#define PA_AND_PCT 6
#define MLOCK_BYTES (516 << 10)

struct sim sim = { .lock = PTHREAD_MUTEX_INITIALIZER };

static int handed_out[SIM_MAX_EVENTS]; /* the caller's copy of each event's descriptor */

const char *spe_system_root(void)
{
	return getenv("SIM_ROOT") ?: "";
}

void spe_system_uname(struct utsname *name)
{
	*name = (struct utsname){ .nodename = "simulated",
				  .release = "6.1.0",
				  .machine = "aarch64" };
}

int spe_system_log(char *text, int size)
{
	autofree char *path = xasprintf("%s/log", spe_system_root());
	autoclose int fd = open(path, O_RDONLY);

	return fd < 0 ? -EPERM : (int)read(fd, text, size);
}

static struct sim_event *event_of(int fd)
{
	for (size_t i = 0; i < sim.event_count; i++)
		if (handed_out[i] == fd)
			return &sim.events[i];
	return NULL;
}

/* close() does not come by here, so closed events are noticed at the next open. */
static void forget_closed_events(void)
{
	for (size_t i = 0; i < sim.event_count; i++) {
		struct sim_event *event = &sim.events[i];

		if (handed_out[i] < 0 || fcntl(handed_out[i], F_GETFD) >= 0)
			continue;
		handed_out[i] = -1;
		if (sim.rings[event->cpu].owner == event)
			sim.rings[event->cpu] = (struct sim_ring){};
		*event = (struct sim_event){ .cpu = event->cpu };
	}
}

static bool pmu_covers(uint32_t type, int cpu)
{
	autofree char *directory = xasprintf("%s" PMU_DIRECTORY, spe_system_root());
	cleanup_with(pmus_free) pmu_list pmus = pmus_read(directory);

	vec_each(pmu, &pmus)
		if (pmu->type == type && cpu_list_has(&pmu->cpus, cpu))
			return true;
	return false;
}

static int check_spe_event(const struct sim_event *event)
{
	const struct perf_event_attr *attr = &event->is.attr;
	uint64_t bits = sim_has("SIM_V1P2") ? V1P2_FILTER_BITS : FILTER_BITS;
	uint64_t inverse = event->is.words[SPE_CONFIG3_WORD];

	if (!pmu_covers(attr->type, event->cpu))
		return -ENOENT;
	if ((attr->config1 | inverse) & ~bits || attr->exclude_idle ||
	    (inverse && !sim_has("SIM_V1P2")))
		return -EOPNOTSUPP;
	if (attr->freq)
		return -EINVAL;
	if (sim_has("SIM_UNPRIVILEGED") && attr->config & PA_AND_PCT)
		return -EACCES;
	for (const struct sim_event *other = sim.events; other < event; other++)
		if (other->spe && other->cpu == event->cpu &&
		    (other->pid == event->pid || other->pid == -1 || event->pid == -1))
			return -EBUSY;
	return sim_has("SIM_BUSY") ? -EBUSY : 0;
}

static int open_event(struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags)
{
	struct sim_event *event = &sim.events[sim.event_count];
	int err = 0;

	forget_closed_events();
	if (sim.event_count == SIM_MAX_EVENTS)
		return -EMFILE;
	if (cpu < 0 || cpu >= SIM_MAX_CPUS || attr->size > sizeof(event->is))
		return -EINVAL;
	if (sim_has("SIM_UNPRIVILEGED") && (!attr->exclude_kernel || pid == -1))
		return -EACCES;
	*event = (struct sim_event){ .pid = pid,
				     .cpu = cpu,
				     .enabled = !attr->disabled,
				     .spe = attr->type != PERF_TYPE_SOFTWARE };
	memcpy(&event->is, attr, attr->size);
	if (event->spe)
		err = check_spe_event(event);
	if (!err && sim_has("SIM_LIVE"))
		err = live_open(event, flags);
	if (err)
		return err;
	/* Its own copy stands high, so that the numbers it hands out are reused as real ones are.
	 */
	handed_out[sim.event_count] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	event->fd = fcntl(handed_out[sim.event_count], F_DUPFD_CLOEXEC, 512);
	return handed_out[sim.event_count++];
}

int spe_system_open(struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags)
{
	static pthread_t hardware;
	int result;

	pthread_mutex_lock(&sim.lock);
	result = open_event(attr, pid, cpu, flags);
	if (!hardware)
		pthread_create(&hardware, NULL, sim_run, NULL);
	pthread_mutex_unlock(&sim.lock);
	return result;
}

static int control(struct sim_event *event, unsigned long request, unsigned long argument)
{
	bool live = sim_has("SIM_LIVE");

	if (request == PERF_EVENT_IOC_SET_OUTPUT) {
		const struct sim_event *owner = event_of((int)argument);

		if (!owner || owner != sim.rings[event->cpu].owner)
			return -EINVAL;
		event->has_output = true;
		argument = owner->real_fd;
	} else if (request == PERF_EVENT_IOC_ID) {
		*(uint64_t *)argument = 100 + (event - sim.events);
	} else if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE) {
		event->enabled = request == PERF_EVENT_IOC_ENABLE;
	} else {
		return -ENOTTY;
	}
	if (live && ioctl(event->real_fd, request, argument))
		return -errno;
	if (request == PERF_EVENT_IOC_DISABLE && event->spe) {
		if (live) {
			live_pump();
			sim_write_truth();
		}
		sim_end_stretch(event->cpu, 0);
	}
	return 0;
}

int spe_system_ioctl(int fd, unsigned long request, unsigned long argument)
{
	int result;

	pthread_mutex_lock(&sim.lock);
	result = event_of(fd) ? control(event_of(fd), request, argument) : -EBADF;
	pthread_mutex_unlock(&sim.lock);
	return result;
}

/* Mapped twice, so that the caller's munmap() takes nothing from under the hardware. */
static void *share(size_t size, void **theirs)
{
	*theirs = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	return mremap(*theirs, 0, size, MREMAP_MAYMOVE);
}

static int map_ring(struct sim_event *event, size_t size, void **address)
{
	struct sim_ring *ring = &sim.rings[event->cpu];
	bool live = sim_has("SIM_LIVE");

	if (ring->owner || size <= (size_t)getpagesize() || !powerof2(size - getpagesize()))
		return -EINVAL;
	*ring = (struct sim_ring){ event, share(size, address), .data_size = size - getpagesize() };
	event->has_output = true;
	ring->page->cap_user_time_zero = ring->page->cap_user_time_short = 1;
	ring->page->time_mask = (UINT64_C(1) << 56) - 1;
	ring->page->time_zero = live ? 0 : WORLD_TIME_ZERO;
	ring->page->time_shift = live ? 0 : WORLD_TIME_SHIFT;
	ring->page->time_mult = live ? 1 : WORLD_TIME_MULT;
	return live ? live_map(ring) : 0;
}

static int map_aux(struct sim_event *event, size_t size, uint64_t offset, void **address)
{
	struct sim_ring *ring = &sim.rings[event->cpu];
	size_t page = getpagesize();

	if (!ring->page || ring->page->aux_offset != offset || ring->page->aux_size != size ||
	    offset < page + ring->data_size || size < 2 * page || !powerof2(size))
		return -EINVAL;
	if (!event->spe)
		return -EOPNOTSUPP;
	if (sim_has("SIM_UNPRIVILEGED") && page + ring->data_size + size > MLOCK_BYTES)
		return -EPERM;
	ring->aux = share(size, address);
	return 0;
}

int spe_system_map(int fd, size_t size, off_t offset, void **address)
{
	struct sim_event *event;
	int result = -EBADF;

	pthread_mutex_lock(&sim.lock);
	event = event_of(fd);
	if (event)
		result = offset ? map_aux(event, size, offset, address) :
				  map_ring(event, size, address);
	pthread_mutex_unlock(&sim.lock);
	return result;
}
