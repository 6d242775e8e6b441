/* A program's own code, after it has copied that to other memory at the same address. */
#pragma once

#include "sym/objfile.h"

/*
 * As objfile_open_mapped(), where `mapped->offset` counts from the first page of the program's
 * code. `text_offset` gets the offset of that page in the file. Memory that holds something else
 * than the file's code gives -ESTALE.
 */
int moved_text_open(const struct mapped_file *mapped, const struct sym_paths *paths,
		    const struct memory_reader *memory, struct objfile **result,
		    uint64_t *text_offset);
