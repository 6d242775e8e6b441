/* Work items, and the kernel threads that run them. */
#pragma once

#include "core.h"

/* In a work item's `data`. */
#define WORK_STRUCT_PENDING 0x1
#define WORK_STRUCT_INACTIVE 0x2

typedef struct {
	__s64 counter;
} CORE atomic64_t;

struct work_struct {
	atomic64_t data;
	void *func;
} CORE;

struct worker {
	void *current_func;
} CORE;

struct kthread {
	void *data;
} CORE;

struct task_struct___kthread {
	void *worker_private;
} CORE;
