/*
 * A file's DWARF, read one compilation unit at a time.
 *
 * libdw takes the sections to be all there, and sees zeros where they are not. So whatever leads
 * out of a unit (a reference, a string, the line table) is followed through these functions.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/vec.h"
#include "sym/view.h"

struct unit {
	uint64_t start, end, root; /* offsets in .debug_info; `root` is that of the first entry */
	bool is_loaded;
};

struct units {
	struct view view;
	struct view_part *info, *strings, *lines;
	Dwarf *dwarf;
	struct units *shared; /* of the dwz file */
	VEC(struct unit) all;
};

struct borrowed {
	const char *bytes;
	size_t size;
};

/* What a split unit needs beside its file. */
struct split_parts {
	struct borrowed addresses, ranges; /* from the file of its skeleton */
	struct extent in_package[9]; /* its share of each section, by DW_SECT_*; or all empty */
};

/* `shared` may be NULL. Returns NULL without usable DWARF. */
struct units *units_open(struct elf_file *elf, struct elf_file *shared);
struct units *units_open_split(struct elf_file *elf, const struct split_parts *parts);
void units_free(struct units *units);

/* The unit's first entry. Its children may be visited only if `whole`. */
bool units_root(struct units *units, struct unit *unit, bool whole, Dwarf_Die *root);
/* The entry that an attribute refers to, with its whole unit. `to` may be `die`. */
bool units_follow(struct units *units, Dwarf_Die *die, unsigned int attribute, Dwarf_Die *to);
/* NULL if absent or empty. Only its first SYMBOL_NAME_MAX bytes are sure to be there. */
const char *units_string(struct units *units, Dwarf_Die *die, unsigned int attribute);
/* Comes before any question to libdw about the unit's lines or files. */
bool units_load_lines(struct units *units, Dwarf_Die *root);
