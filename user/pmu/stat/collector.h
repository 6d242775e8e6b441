/* stat: counts events for a command, processes, a cgroup or the machine. */
#pragma once

#include "abi/counters.h"
#include "perf/event/parse.h"
#include "run/run.h"

struct stat_options {
	pmu_list pmus;
	event_list events;
	enum account_kind kind;
	bool per_cpu;
	bool all_cpus; /* COMMAND only sets the length */
	uint64_t max_accounts; /* 0: the default */
};

/* The events' names and modes may change to what the kernel allows. Free the result afterwards. */
struct collector *stat_collector(struct stat_options *options);
