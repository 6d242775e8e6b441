/* Only kernels with CONFIG_UPROBES have these. */
#pragma once

#include "core.h"

struct return_instance {
	unsigned long stack;
	unsigned long orig_ret_vaddr;
	struct return_instance *next;
} CORE;

struct uprobe_task {
	struct return_instance *return_instances;
} CORE;

struct task_struct___uprobes {
	struct uprobe_task *utask;
} CORE;

struct xol_area {
	unsigned long vaddr;
} CORE;

struct mm_struct___uprobes {
	struct uprobes_state {
		struct xol_area *xol_area;
	} CORE uprobes_state;
} CORE;
