#include "collect/cpu_sampler.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/util.h"
#include "run/probes.h"
#include "sys/perf_event.h"

int cpu_sampler_open(struct cpu_sampler *sampler, const struct bpf_program *program, uint64_t hz)
{
	const struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = NS_PER_S / hz,
		.disabled = true,
		.exclude_idle = true,
	};
	int err = 0;

	for (int cpu = 0; cpu < (int)possible_cpus() && !err; cpu++) {
		int event = perf_event_open(&attr, -1, cpu, -1);

		if (event < 0) {
			err = event == -ENODEV ? 0 : event; /* the CPU is offline */
			continue;
		}
		vec_push(&sampler->events, event);
		if (ioctl(event, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)))
			err = -errno;
	}
	if (err)
		cpu_sampler_close(sampler);
	return err;
}

void cpu_sampler_switch(struct cpu_sampler *sampler, bool on)
{
	vec_each(event, &sampler->events)
		ioctl(*event, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void cpu_sampler_close(struct cpu_sampler *sampler)
{
	vec_each(event, &sampler->events)
		close(*event);
	vec_free(&sampler->events);
}
