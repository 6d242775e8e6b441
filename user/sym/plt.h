/* Names for the stubs through which a file calls into others. */
#pragma once

#include "base/vec.h"
#include "sym/symtab.h"

/* A pointer that the loader fills in: with a symbol, or with what a resolver returns. */
struct plt_slot {
	uint64_t address, resolver;
	uint32_t symbol;
};

/* Starts out zeroed. */
struct plt {
	bool is_loaded;
	VEC(struct plt_slot) slots;
};

/* "name@plt" if `address` is in a stub, or else NULL. The caller frees it. */
char *plt_name(struct plt *plt, struct elf_file *elf, struct symtab *symtab, uint64_t address);
bool plt_holds(const struct elf_file *elf, uint64_t address);
void plt_close(struct plt *plt);
