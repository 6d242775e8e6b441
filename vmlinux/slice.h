/* How long a task has been on its CPU. */
#pragma once

#include "core.h"

struct rq___slice {
	__u64 clock;
	__u64 clock_task;
} CORE;

struct cfs_rq___slice {
	struct rq___slice *rq;
} CORE;

struct sched_info___slice {
	unsigned long long last_arrival;
} CORE;

struct sched_entity___slice {
	struct cfs_rq___slice *cfs_rq;
	__u64 exec_start;
	__u64 sum_exec_runtime;
	__u64 prev_sum_exec_runtime;
} CORE;

struct task_struct___slice {
	struct sched_entity___slice se;
	struct sched_info___slice sched_info;
} CORE;
