/* Pipes and FIFOs. */
#pragma once

#include "objects/file.h"

static __always_inline void name_pipe(struct object_search *search, const struct file *file,
				      const struct inode *inode)
{
	__u64 number = BPF_CORE_READ(inode, i_ino);

	if (BPF_CORE_READ(inode, i_sb, s_magic) != PIPEFS_MAGIC) {
		name_by_path(search, OBJECT_PIPE, (__u64)file);
	} else if (is_new_object(search, OBJECT_PIPE, number)) {
		search->record.facts.form = NAME_PIPE;
		search->record.facts.number = number;
		announce_object(search);
	}
}

/*
 * Nothing leads from a pipe to the processes that have it open. But a waker that is in the opposite
 * call on the same pipe is at the other end. `descriptor` is that call's.
 */
__noinline int name_pipe_with_waker(struct object_search *search, __u32 descriptor)
{
	const struct file *file, *other;
	const struct task_struct *waker;
	const struct inode *inode;
	const struct fdtable *table;

	if (!search)
		return 0;
	waker = (const void *)search->waker;
	file = (const void *)file_at(search, search->arguments[0]);
	inode = BPF_CORE_READ(file, f_inode);
	table = BPF_CORE_READ(waker, files, fdt);
	if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFIFO ||
	    descriptor >= BPF_CORE_READ(table, max_fds))
		return 0;
	other = (const void *)read_word(BPF_CORE_READ(table, fd) + descriptor);
	if (BPF_CORE_READ(other, f_inode) != inode)
		return 0;
	search->holder = search->waker;
	name_pipe(search, file, inode);
	return 0;
}
