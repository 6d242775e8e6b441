/* Names an open file, whatever it is. */
#pragma once

#include "objects/file.h"
#include "objects/memo.h"
#include "objects/pipe.h"
#include "objects/socket.h"

/* An eventfd or a timerfd, say. The name is the one in /proc/PID/fd. */
static __always_inline void name_anonymous_file(struct object_search *search,
						const struct file *file)
{
	const unsigned char *name = BPF_CORE_READ(file, f_path.dentry, d_name.name);

	search->stack[0] = search->stack[1] = 0;
	bpf_probe_read_kernel_str(search->stack, 16, name);
	if (!is_new_object(search, OBJECT_FILE, mix(mix(0, search->stack[0]), search->stack[1])))
		return;
	search->record.facts.form = NAME_ANONYMOUS;
	bpf_probe_read_kernel_str(search->record.text, 16, search->stack);
	announce_object(search);
}

static __always_inline void name_file(struct object_search *search, const struct file *file,
				      const struct inode *inode)
{
	__u64 magic = BPF_CORE_READ(inode, i_sb, s_magic);

	if (magic == ANON_INODE_FS_MAGIC)
		name_anonymous_file(search, file);
	else if (magic != PID_FS_MAGIC)
		name_by_path(search, OBJECT_FILE, (__u64)file);
}

__noinline int name_open_file(struct object_search *search, __u64 address)
{
	const struct file *file = (const void *)address;
	const struct inode *inode;

	if (!search || !file)
		return 0;
	inode = READ_MEMBER(file, f_inode);
	if (recall_file(search, address, inode))
		return 0;
	switch (BPF_CORE_READ(inode, i_mode) & S_IFMT) {
	case S_IFIFO:
		name_pipe(search, file, inode);
		if (BPF_CORE_READ(inode, i_sb, s_magic) == PIPEFS_MAGIC)
			remember_file(search, file, NULL);
		break;
	case S_IFBLK:
		name_block_device(search, file);
		break;
	case S_IFSOCK:
		name_socket(search, address);
		break;
	default:
		name_file(search, file, inode);
	}
	return 0;
}

/*
 * The file behind the first argument of the sleeper's call, or 0. While it slept, another thread
 * may have closed the descriptor and used it again. The call keeps its own file on the stack, with
 * flags in the lowest bits, or else that file's socket.
 */
__noinline __u64 file_of_call(struct object_search *search)
{
	const struct task_struct *task;
	const struct file *file;
	__u64 inner;

	if (!search)
		return 0;
	task = searched_task(search);
	file = (const void *)file_at(search, search->arguments[0]);
	if (!file || !search->late || BPF_CORE_READ(task, files, count.counter) == 1)
		return (__u64)file;
	inner = (__u64)BPF_CORE_READ(file, private_data) ?: (__u64)file;
	read_outer_stack(search);
	for (int flags = 0; flags <= 4; flags++)
		if (find_on_stack(search, flags < 4 ? (__u64)file | flags : inner) <
		    SEARCHED_STACK_WORDS)
			return (__u64)file;
	return 0;
}
