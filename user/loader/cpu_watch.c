#include "loader/cpu_watch.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "loader/probes.h"
#include "perf/event/open.h"

/* Two ticks at the least, for a scheduler clock that moves only with them. */
#define STANDSTILL_NS (25 * NS_PER_MS)

static int open_witness(size_t cpu)
{
	const struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
	};

	return perf_event_open(&attr, -1, (int)cpu, -1);
}

static uint64_t enabled_ns(int event)
{
	uint64_t values[2];

	return read(event, values, sizeof(values)) == sizeof(values) ? values[1] : 0;
}

static bool has_stopped(int event)
{
	uint64_t before = enabled_ns(event);

	if (enabled_ns(event) != before)
		return false;
	usleep(STANDSTILL_NS / NS_PER_US);
	return enabled_ns(event) == before;
}

void cpu_watch_open(struct cpu_watch *watch)
{
	for (size_t cpu = 0; cpu < possible_cpus(); cpu++)
		vec_push(&watch->events, open_witness(cpu));
	watch->looked_ns = now_ns();
}

void cpu_watch_close(struct cpu_watch *watch)
{
	vec_each(event, &watch->events)
		close_at(event);
	vec_free(&watch->events);
}

/* Its owner may have given up the privilege to open another witness. */
static bool has_arrived(int *event, size_t cpu)
{
	id_list online;

	if (*event >= 0 ? !has_stopped(*event) : *event != -ENODEV)
		return false;
	close_at(event);
	*event = open_witness(cpu);
	if (*event >= 0 || *event == -ENODEV)
		return *event >= 0;
	online = online_cpus();
	if (!cpu_list_has(&online, cpu))
		*event = -ENODEV;
	vec_free(&online);
	return *event != -ENODEV;
}

bool cpu_watch_look(struct cpu_watch *watch, bool now)
{
	uint64_t before = watch->arrivals;

	if (!now && now_ns() - watch->looked_ns < NS_PER_S)
		return false;
	for (size_t cpu = 0; cpu < watch->events.len; cpu++)
		watch->arrivals += has_arrived(&watch->events.at[cpu], cpu);
	watch->looked_ns = now_ns();
	return watch->arrivals != before;
}
