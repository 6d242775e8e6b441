/* A file's exported symbols, by name. Stripping leaves them, and so does rebuilding from memory. */
#pragma once

#include "sym/elffile.h"

struct exports {
	Elf64_Sym *symbols;
	size_t count;
	char *names;
	size_t names_size;
};

/* A file without any, or with implausibly many, gives an empty table. */
struct exports exports_load(struct elf_file *elf);
/* The same from the full symbol table, which only a file that is not stripped has. */
struct exports exports_load_all(struct elf_file *elf);
void exports_free(struct exports *exports);

/* NULL unless the file defines it. */
const Elf64_Sym *exports_find(const struct exports *exports, const char *name);
/* The same for the first whose name begins so. */
const Elf64_Sym *exports_find_prefix(const struct exports *exports, const char *prefix);
