/* How long a task has been on its CPU. */
#pragma once

#include "core.h"

struct sched_entity___slice {
	__u64 sum_exec_runtime;
	__u64 prev_sum_exec_runtime;
} CORE;

struct task_struct___slice {
	struct sched_entity___slice se;
} CORE;
