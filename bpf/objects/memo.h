/*
 * A busy thread waits on the same few sockets and pipes over and over. Each CPU remembers their
 * ids, so that such a wait costs two or three reads. Sockets and pipes get ever new inode numbers,
 * which tell a file from an earlier one at its address.
 */
#pragma once

#include "objects/search.h"

static __always_inline struct file_memo *memo_of(struct object_search *search, __u64 file)
{
	return &search->memos[bounded(mix(0, file) >> 32, FILE_MEMOS)];
}

/* Sets the search's result, and returns true, if the file is as it was. */
static __always_inline bool recall_file(struct object_search *search, __u64 file,
					const struct inode *inode)
{
	const struct file_memo *memo = memo_of(search, file);

	if (memo->file != file || memo->generation != generation ||
	    READ_MEMBER(inode, i_ino) != memo->inode_number ||
	    (memo->witness && read_word((const void *)memo->witness) != memo->witness_value))
		return false;
	search->id = memo->id;
	return true;
}

/*
 * For the search's result. `witness` is the address of a word that changes if the file comes to
 * mean something else, or NULL if it cannot.
 */
static __always_inline void remember_file(struct object_search *search, const struct file *file,
					  const void *witness)
{
	struct file_memo *memo = memo_of(search, (__u64)file);

	if (!search->id || is_unnamed_object(search->id))
		return;
	memo->file = (__u64)file;
	memo->inode_number = READ_MEMBER(READ_MEMBER(file, f_inode), i_ino);
	memo->witness = (__u64)witness;
	memo->witness_value = witness ? read_word(witness) : 0;
	memo->id = search->id;
	memo->generation = generation;
}
