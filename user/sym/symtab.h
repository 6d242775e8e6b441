/* The functions in a file's symbol tables, by address. Names stay in the file until asked for. */
#pragma once

#include "sym/elffile.h"

struct symtab;

/* `debug` is the file's debug file or MiniDebugInfo, or NULL. Both must outlive the table. */
struct symtab *symtab_load(struct elf_file *elf, struct elf_file *debug);
void symtab_free(struct symtab *table);

/* The best name of the function that covers `address`, valid as long as the table; or NULL. */
const char *symtab_lookup(struct symtab *table, uint64_t address);
/* For how many bytes from `address` on that answer is sure to stay the same. It may say 0. */
uint64_t symtab_same_for(const struct symtab *table, uint64_t address);
