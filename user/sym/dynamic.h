/* A file's symbol tables and relocations, by its section headers or as the loader finds them. */
#pragma once

#include "sym/elffile.h"

struct symbol_section {
	struct elf_file *elf;
	struct extent symbols, names;
};

bool static_symbols(struct elf_file *elf, struct symbol_section *section);
bool dynamic_symbols(struct elf_file *elf, struct symbol_section *section);

size_t symbol_count(const struct symbol_section *section);
/* Widens the symbols of a 32-bit file. */
bool symbols_read(const struct symbol_section *section, size_t first, Elf64_Sym *to, size_t count);

/* Calls visit() on each relocation that the loader applies. Needs section headers. */
void relocations_visit(struct elf_file *elf, void (*visit)(const Elf64_Rela *, void *),
		       void *context);
