/* Opening and reading perf events, for workloads that report what the kernel tells their owner. */
#pragma once

#include <linux/perf_event.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "../workload.h"

enum scope {
	ON_CPU_0,
	ON_THIS_THREAD
};

struct counted {
	unsigned long long count, enabled_ns, running_ns;
	bool in_error;
};

static inline void run_on(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	MUST(sched_setaffinity(0, sizeof(set), &set) == 0);
}

static inline void spin(int ms)
{
	for (int64_t until = now_ns() + ms * MS; now_ns() < until;)
		continue;
}

static inline int try_event(struct perf_event_attr attr, enum scope scope, int leader)
{
	attr.size = sizeof(attr);
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	return (int)syscall(SYS_perf_event_open, &attr, scope == ON_CPU_0 ? -1 : 0,
			    scope == ON_CPU_0 ? 0 : -1, leader, 0);
}

static inline int open_event(struct perf_event_attr attr, enum scope scope)
{
	int fd = try_event(attr, scope, -1);

	MUST(fd >= 0);
	return fd;
}

static inline void enable(int fd, bool on)
{
	MUST(ioctl(fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) == 0);
}

static inline unsigned long long id_of(int fd)
{
	unsigned long long id;

	MUST(ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0);
	return id;
}

static inline struct counted read_event(int fd)
{
	struct counted counted = {};
	ssize_t got = read(fd, &counted, 3 * sizeof(counted.count));

	MUST(got >= 0);
	counted.in_error = got == 0;
	return counted;
}
