/* The variables in a file's symbol tables, for naming the locks among them. */
#pragma once

#include "abi/objects.h"
#include "sym/elffile.h"

struct variables;

/* `debug` is the file's debug file, or NULL. Both must outlive the table. */
struct variables *variables_load(struct elf_file *elf, struct elf_file *debug);
void variables_free(struct variables *table);

/*
 * "config_lock", or "shards+0x50" for a place inside a variable that has room for several locks.
 * NULL if no symbol covers the place. The caller frees it.
 */
char *variables_name(const struct variables *table, const struct variable_place *place);
