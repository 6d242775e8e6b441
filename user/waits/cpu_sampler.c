#include "waits/cpu_sampler.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "loader/probes.h"
#include "perf/event/open.h"

static const struct loss_kind cpu_came_online = {
	"cpu_came_online",
	"a CPU was not sampled for a while after it came online, so running time is right but "
	"divided by the other samples; trace again if that matters",
};

static void close_events(struct cpu_sampler *sampler)
{
	vec_each(event, &sampler->events)
		close(*event);
	vec_free(&sampler->events);
}

static struct perf_event_attr timer_of(uint64_t hz)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = NS_PER_S / hz,
		.disabled = true,
		.exclude_idle = true,
	};
}

int cpu_sampler_probe(void)
{
	const struct perf_event_attr attr = timer_of(1);
	autoclose int event = perf_event_open(&attr, -1, sched_getcpu(), -1);

	return MIN(event, 0);
}

/* A failure leaves those that were open. */
static int open_events(struct cpu_sampler *sampler)
{
	const struct perf_event_attr attr = timer_of(sampler->hz);
	struct cpu_sampler fresh = {};
	int err = 0;

	for (int cpu = 0; cpu < (int)possible_cpus() && !err; cpu++) {
		int event = perf_event_open(&attr, -1, cpu, -1);

		if (event < 0) {
			err = event == -ENODEV ? 0 : event; /* the CPU is offline */
			continue;
		}
		vec_push(&fresh.events, event);
		if (ioctl(event, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(sampler->program)))
			err = -errno;
	}
	close_events(err ? &fresh : sampler);
	if (!err)
		sampler->events = fresh.events;
	return err;
}

int cpu_sampler_open(struct cpu_sampler *sampler, const struct bpf_program *program, uint64_t hz)
{
	int err;

	*sampler = (struct cpu_sampler){ .program = program, .hz = hz };
	cpu_watch_open(&sampler->watch);
	err = open_events(sampler);
	if (err)
		cpu_sampler_close(sampler);
	return err;
}

static void switch_events(const struct cpu_sampler *sampler)
{
	vec_each(event, &sampler->events)
		ioctl(*event, sampler->on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void follow_cpus(struct cpu_sampler *sampler, bool now)
{
	if (!cpu_watch_look(&sampler->watch, now))
		return;
	sampler->misses_a_cpu = open_events(sampler);
	switch_events(sampler);
}

void cpu_sampler_switch(struct cpu_sampler *sampler, bool on)
{
	follow_cpus(sampler, true);
	if (!sampler->on && !sampler->misses_a_cpu)
		sampler->watch.arrivals = 0;
	sampler->on = on;
	switch_events(sampler);
}

void cpu_sampler_poll(struct cpu_sampler *sampler)
{
	if (sampler->on)
		follow_cpus(sampler, false);
}

void cpu_sampler_report_losses(struct cpu_sampler *sampler, struct report *report)
{
	if (sampler->on)
		follow_cpus(sampler, true);
	if (sampler->on || !sampler->misses_a_cpu)
		report_add_loss(report, &cpu_came_online, sampler->watch.arrivals);
	if (!sampler->misses_a_cpu)
		sampler->watch.arrivals = 0;
}

void cpu_sampler_close(struct cpu_sampler *sampler)
{
	close_events(sampler);
	cpu_watch_close(&sampler->watch);
}
