/* The return addresses that the kernel has taken off a stack for uretprobes. */
#pragma once

#include "sched.h"
#include "unwind/window.h"
#include "uprobes.h"

__noinline int read_probed_returns(struct walker *walker)
{
	const struct task_struct___uprobes *task;
	const struct return_instance *instance;
	const struct mm_struct___uprobes *mm;
	struct probed_returns *probed;

	if (!walker || !bpf_core_field_exists(struct task_struct___uprobes, utask))
		return 0;
	task = (const void *)walker->task;
	mm = (const void *)walker->mm;
	probed = &walker->memory.cursor.probed;
	probed->trampoline = 0;
	if (!BPF_CORE_READ(task, utask))
		return 0;
	instance = BPF_CORE_READ(task, utask, return_instances);
	probed->trampoline = BPF_CORE_READ(mm, uprobes_state.xol_area, vaddr);
	/* Past the end of the list the reads fail, which leaves zeros. */
	for (int i = 0; i < MAX_PROBED_RETURNS; i++) {
		probed->innermost[i].sp = BPF_CORE_READ(instance, stack);
		probed->innermost[i].address = BPF_CORE_READ(instance, orig_ret_vaddr);
		instance = BPF_CORE_READ(instance, next);
	}
	return 0;
}

/* A function of its own, so that the verifier goes through its loop once. */
__noinline int restore_probed_return(struct walker *walker)
{
	if (!walker)
		return 0;
	read_probed_returns(walker);
	undo_return_probe(&walker->memory.cursor);
	return 0;
}
