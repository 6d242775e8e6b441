/* Reads a file's bytes where a process has it mapped, for a loader that cannot open the file. */
#pragma once

#include "unwind/images.h"

struct image_peek image_peek;

/* Brings the page into memory. That can wait for a file system, so the loader's reader runs it. */
SEC("iter.s/task")
int touch_image(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	char byte;

	if (task)
		bpf_copy_from_user_task(&byte, 1, (void *)image_peek.address, task, 0);
	return 0;
}

/* A second try, as another thread may be shifting the slots of the very node that is read. */
__noinline int maps_wanted_image(__u64 task)
{
	struct maple_cursor *areas = &iterator_walker.areas;
	__u64 mm = (__u64)BPF_CORE_READ((const struct task_struct *)task, mm);

	if (!image_peek.image)
		return true;
	for (int tries = 0; tries < 2; tries++) {
		const struct vm_area_struct *area;
		const struct file *file;

		if (!maple_seek(areas, mm, image_peek.address))
			continue;
		area = (const void *)areas->entry;
		file = BPF_CORE_READ(area, vm_file);
		if (file && BPF_CORE_READ(area, vm_start) <= image_peek.address &&
		    identify_file(file, &iterator_walker.image) == image_peek.image)
			return true;
	}
	return false;
}

/* Another file may have taken the address, before the read or during it. */
SEC("iter.s/task")
int peek_image(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	iterator_walker.task = (__u64)task;
	barrier(); /* read back from memory, the pointer is a number to the verifier */
	if (maps_wanted_image(iterator_walker.task) &&
	    !bpf_copy_from_user_task(image_peek.bytes,
				     bounded(image_peek.size - 1, IMAGE_PEEK_SIZE) + 1,
				     (void *)image_peek.address, task, 0) &&
	    maps_wanted_image(iterator_walker.task))
		image_peek.error = 0;
	return 0;
}
