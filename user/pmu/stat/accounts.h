/* Divides per-CPU counters among threads or cgroups: the loader's half of counters.bpf.c. */
#pragma once

#include "loader/cgroups.h"
#include "loader/probes.h"
#include "pmu/stat/collector.h"
#include "pmu/stat/counters.h"

struct accounts {
	struct probes probes;
	struct counters_bpf *skel;
	id_list cpus;
	uint16_t period;
	uint64_t top_id; /* the highest cgroup that gets a row */
	struct cgroup_names cgroups;
};

int accounts_load(struct accounts *accounts, const struct stat_options *options,
		  const struct target *target, const char *btf);
/* The counters must be enabled. */
int accounts_begin(struct accounts *accounts, const struct counters *counters);
int accounts_poll(struct accounts *accounts);
/* Adds all since the last call to `counts`, and the losses to `report`. */
int accounts_take(struct accounts *accounts, struct counts *counts, struct report *report);
void accounts_close(struct accounts *accounts);
