/* Memory cgroups, and the work that their limits cause. */
#pragma once

#include "sched.h"

enum cgroup_subsys_id {
	memory_cgrp_id
};

struct page_counter {
	struct {
		__s64 counter;
	} CORE usage;
	unsigned long high, max;
} CORE;

struct mem_cgroup {
	struct cgroup_subsys_state css;
	struct page_counter memory;
	struct {
	} cgwb_domain;
} CORE;

struct scan_control {
	struct mem_cgroup *target_mem_cgroup;
	struct {
	} reclaim_state;
} CORE;

struct dirty_throttle_control {
	struct wb_domain *dom;
	struct dirty_throttle_control *gdtc;
	unsigned long pos_ratio;
} CORE;
