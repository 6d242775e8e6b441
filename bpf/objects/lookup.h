/* Files that a thread waits for without a descriptor: one that it looks up, or has mapped. */
#pragma once

#include "mm.h"
#include "objects/file.h"

#define AT_FDCWD (-100)

static long hash_text_word(__u32 index, struct object_search **context)
{
	struct object_search *search = *context;
	__u64 word = search->stack[bounded(index, OBJECT_TEXT_SIZE / 8)];

	search->id = mix(search->id, word);
	return !(word >> 56);
}

/* The struct path that a relative name starts from. */
static __always_inline __u64 start_of_lookup(const struct object_search *search, int descriptor)
{
	const struct task_struct *task = searched_task(search);
	const struct fs_struct *fs = BPF_CORE_READ(task, fs);
	const struct file *directory;

	if (descriptor == AT_FDCWD)
		return (__u64)&fs->pwd;
	directory = (const void *)file_at(search, descriptor);
	return directory ? (__u64)&directory->f_path : 0;
}

/* In open, stat and their like. The name is as the program gave it, as it may not exist yet. */
__noinline int name_looked_up(struct object_search *search)
{
	struct object_search *context = search;
	const struct nameidata *lookup;
	const struct task_struct *task;
	__u64 start = 0;
	long size;

	if (!search)
		return 0;
	task = searched_task(search);
	lookup = BPF_CORE_READ(task, nameidata);
	if (!lookup)
		return 0;
	__builtin_memset(search->stack, 0, OBJECT_TEXT_SIZE);
	size = bpf_probe_read_kernel_str(search->stack, OBJECT_TEXT_SIZE,
					 BPF_CORE_READ(lookup, name, name));
	if (size <= 1)
		return 0;
	if (size == OBJECT_TEXT_SIZE)
		count_loss(LOSS_PATH_CUT);
	if (*(const char *)search->stack != '/') {
		start = start_of_lookup(search, BPF_CORE_READ(lookup, dfd));
		if (!start)
			return 0;
		search->id = hash_path(search, start);
	}
	bpf_loop(OBJECT_TEXT_SIZE / 8, hash_text_word, &context, 0);
	if (!is_new_object(search, OBJECT_FILE, search->id))
		return 0;
	if (start)
		describe_path(search, start);
	search->record.facts.form = NAME_LOOKUP;
	search->record.facts.device[0] = 0;
	bpf_probe_read_kernel_str(search->record.text, OBJECT_TEXT_SIZE, search->stack);
	return announce_object(search);
}

struct fault_search {
	struct object_search *search;
	__u64 start, file;
};

/* A struct vm_fault has its address twice, the first time rounded down to the page. */
static long look_for_fault(__u32 index, struct fault_search *walk)
{
	const struct task_struct *task = searched_task(walk->search);
	__u64 word = SEARCHED_STACK_WORDS - 2 - index, address;
	const struct vm_area_struct *area;
	const struct vm_fault *fault;

	if (word > SEARCHED_STACK_WORDS - 2)
		return 1;
	address = walk->search->stack[word];
	if (!address || address != walk->search->stack[word + 1] >> stacks.page_shift
									    << stacks.page_shift)
		return 0;
	fault = container_by_core(walk->start + word * 8, struct vm_fault, address);
	area = BPF_CORE_READ(fault, vma);
	if (BPF_CORE_READ(area, vm_mm) != BPF_CORE_READ(task, mm) ||
	    address < BPF_CORE_READ(area, vm_start) || address >= BPF_CORE_READ(area, vm_end))
		return 0;
	walk->file = (__u64)BPF_CORE_READ(area, vm_file);
	return 1;
}

/* The file whose page a fault reads, or 0. The kernel keeps the fault only on the stack. */
__noinline __u64 faulted_file(struct object_search *search)
{
	struct fault_search walk = { .search = search };
	const struct task_struct *task;

	if (!search)
		return 0;
	task = searched_task(search);
	if (!BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		return 0;
	walk.start = read_outer_stack(search);
	bpf_loop(SEARCHED_STACK_WORDS - 1, look_for_fault, &walk, 0);
	return walk.file;
}
