/* Lists the targets whose program is a runtime that the loader looks into by itself, as Go is. */
#pragma once

#include "waits/thread.h"

__noinline __u64 sampled_runtime(struct walker *walker, __u64 file)
{
	__u64 image;

	if (!walker || !file)
		return 0;
	image = identify_file((const void *)file, &walker->image);
	for (int i = 0; i < MAX_RUNTIMES; i++)
		if (runtimes.slots[i].layout.image == image && !runtimes.slots[i].layout.kind)
			return image;
	return 0;
}

SEC("iter/task")
int list_go_processes(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	static struct sampled_process found;

	if (!task || task != task->group_leader || !task->mm || !target_thread(task))
		return 0;
	found.image = sampled_runtime(&iterator_walker, (__u64)BPF_CORE_READ(task, mm, exe_file));
	if (!found.image)
		return 0;
	found.start_code = task->mm->start_code;
	found.sleeper.cgroup = 0;
	describe_sleeper(&found.sleeper, task, TASK_INTERRUPTIBLE, &iterator_walker);
	bpf_seq_write(ctx->meta->seq, &found, sizeof(found));
	return 0;
}
