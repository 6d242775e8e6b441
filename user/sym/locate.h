/* Finding the very file that a process has mapped. */
#pragma once

#include "sym/elffile.h"
#include "sym/objfile.h"
#include "sym/root.h"

/*
 * Returns 0, or one of the openers' codes in objfile.h. Either way it sets `root` if the process's
 * root is open to us. `memory` may be NULL.
 */
int locate_mapped(const struct mapped_file *mapped, const char *symfs,
		  const struct memory_reader *memory, struct root **root, struct elf_file **elf);
/* For a file that has no build id to go by. Returns a handle that has it open, or -ENOENT. */
int locate_not_elf(const struct mapped_file *mapped);

/* Any errno from opening a file, as one of those codes. */
int opener_code(int error);
