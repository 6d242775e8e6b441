/* Names an open file, whatever it is. */
#pragma once

#include "objects/file.h"
#include "objects/pipe.h"

__noinline int name_open_file(struct object_search *search, __u64 address)
{
	const struct file *file = (const void *)address;
	const struct inode *inode;

	if (!search || !file)
		return 0;
	inode = BPF_CORE_READ(file, f_inode);
	switch (BPF_CORE_READ(inode, i_mode) & S_IFMT) {
	case S_IFIFO:
		name_pipe(search, file, inode);
		break;
	case S_IFBLK:
		name_block_device(search, file);
		break;
	case S_IFREG:
	case S_IFDIR:
	case S_IFCHR:
		name_by_path(search, OBJECT_FILE, address);
		break;
	}
	return 0;
}
