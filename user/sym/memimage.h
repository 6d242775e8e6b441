/* Rebuilding a file that cannot be opened from the memory of a process that has it loaded. */
#pragma once

#include "sym/elffile.h"
#include "sym/objfile.h"

/* A sparse copy with the program headers, notes, unwind tables and dynamic symbols. */
int memimage_rebuild(const struct mapped_file *mapped, const struct memory_reader *memory,
		     struct elf_file **result);

/* Leaves `id` alone if there is none to be read. */
void memimage_build_id(const struct mapped_file *mapped, const struct memory_reader *memory,
		       struct build_id *id);
