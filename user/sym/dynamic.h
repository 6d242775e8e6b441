/* Where a file's symbol tables are, by its section headers or else as the loader finds them. */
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
