/* Split DWARF: the entries of a unit that the compiler left in a .dwo file, or in a .dwp package.
 */
#pragma once

#include "sym/debugfile.h"
#include "sym/units.h"

struct split_unit {
	struct units *units; /* NULL if the file was not found */
	struct elf_file *dwo; /* NULL for a unit from the package */
	Dwarf_Die root;
};

/* The files of one program's split units. */
struct split_files {
	const struct origin *origin;
	struct elf_file *package;
	bool looked_for_package;
};

/* Whether a unit's first entry stands for a split unit. */
bool split_is_skeleton(Dwarf_Die *root);
/* `skeleton` is an entry of `units`. The result must be closed before those, and before `files`. */
struct split_unit split_open(struct split_files *files, struct units *units, Dwarf_Die *skeleton);
void split_close(struct split_unit *unit);
