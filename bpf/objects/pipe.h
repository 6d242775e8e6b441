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
