/* Inlined functions and source lines, from DWARF. */
#pragma once

#include "sym/debugfile.h"
#include "sym/lookup.h"

struct inlines;

/* `shared` is the dwz file, or NULL. Both must outlive the result. NULL without usable DWARF. */
struct inlines *inlines_open(struct elf_file *elf, struct elf_file *shared,
			     const struct origin *origin);
void inlines_free(struct inlines *inlines);

/*
 * As objfile_symbolize(). The last function is called `outer_name`, unless that is NULL: a symbol
 * table knows better aliases than DWARF does.
 */
size_t inlines_lookup(struct inlines *inlines, const struct lookup *lookup, const char *outer_name);
