/*
 * Notices CPUs that come online. A perf event on a CPU stops for good, and without any error, when
 * that CPU goes offline, and none can be opened until it is back.
 */
#pragma once

#include <stdint.h>

#include "base/vec.h"

/* Starts out zeroed. */
struct cpu_watch {
	VEC(int)
	events; /* by CPU; -ENODEV while it is offline; another error if it cannot be watched */
	uint64_t looked_ns;
	uint64_t arrivals; /* the owner takes back those that it has made up for */
};

/* Call it before opening the events that it stands for. */
void cpu_watch_open(struct cpu_watch *watch);
void cpu_watch_close(struct cpu_watch *watch);

/* Whether a CPU has come online since the last look. It looks once a second, or if `now`. */
bool cpu_watch_look(struct cpu_watch *watch, bool now);
