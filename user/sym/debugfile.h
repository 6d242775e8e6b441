/* Finding what was stripped from a file. */
#pragma once

#include "sym/elffile.h"
#include "sym/objfile.h"
#include "sym/root.h"

/* Where a file came from. All but `paths` may be NULL. */
struct origin {
	const struct sym_paths *paths;
	struct root *root;
	char *path, *path_in_root;
};

/* Each returns NULL if there is none. One that cannot be read marks `elf` as damaged. */

/* By build id, or else by .gnu_debuglink. */
struct elf_file *debugfile_find(struct elf_file *elf, const struct origin *origin);
/* The file in which dwz put the DWARF that `elf` shares with others. */
struct elf_file *debugfile_find_shared(struct elf_file *elf, const struct origin *origin);
/* The one that was downloaded to `path`, if it has the build id of `elf`. */
struct elf_file *debugfile_at(struct elf_file *elf, const char *path);
/* The .dwo file of one unit, which was compiled in `directory`. That may be NULL. */
struct elf_file *debugfile_find_split(struct elf_file *elf, const struct origin *origin,
				      const char *name, const char *directory);
/* The .dwp file that holds those of all units. */
struct elf_file *debugfile_find_package(struct elf_file *elf, const struct origin *origin);
/* MiniDebugInfo: a compressed symbol table inside the file. */
struct elf_file *debugfile_embedded(struct elf_file *elf);
