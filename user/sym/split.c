/*
 * libdw would open a .dwo by itself: under our own root, on any file system, and by mapping it. So
 * the unit is handed to it as a file of its own, along with the skeleton's part of the addresses.
 */
#include "sym/split.h"

#include <dwarf.h>

#include "base/util.h"

/* Before DWARF 5, nothing says where a unit's addresses or ranges end. */
#define MAX_BORROWED (UINT64_C(1) << 20)
#define MAX_COLUMNS 16

/* The start of .debug_cu_index. Tables of ids, of their rows, of offsets and of sizes follow. */
struct package_index {
	uint16_t version, padding;
	uint32_t columns, rows, slots;
};

static uint8_t type_of(Dwarf_Die *root, uint64_t *id)
{
	uint8_t type = 0;

	dwarf_cu_info(root->cu, NULL, &type, NULL, NULL, id, NULL, NULL);
	return type;
}

bool split_is_skeleton(Dwarf_Die *root)
{
	return type_of(root, NULL) == DW_UT_skeleton;
}

static bool read_word(struct elf_file *elf, uint64_t table, uint64_t index, uint32_t *word)
{
	return elffile_read(elf, table + index * sizeof(*word), word, sizeof(*word));
}

/* The row of a unit in the package's hash table, from 1; or 0. */
static uint32_t find_row(struct elf_file *package, const struct package_index *index, uint64_t ids,
			 uint64_t id)
{
	uint64_t mask = index->slots - 1, slot = id & mask, found;
	uint32_t row;

	for (uint32_t tries = 0; tries < index->slots; tries++) {
		if (!elffile_read(package, ids + slot * sizeof(found), &found, sizeof(found)) ||
		    !read_word(package, ids + index->slots * sizeof(found), slot, &row) || !row)
			break;
		if (found == id)
			return row;
		slot = (slot + ((id >> 32 & mask) | 1)) & mask;
	}
	return 0;
}

static bool find_in_package(struct elf_file *package, uint64_t id, struct split_parts *parts)
{
	const Elf64_Shdr *section = elffile_section(package, ".debug_cu_index");
	uint64_t kinds, offsets, sizes;
	struct package_index index;
	uint32_t row;

	if (!section || !elffile_read(package, section->sh_offset, &index, sizeof(index)) ||
	    index.columns > MAX_COLUMNS || index.slots > section->sh_size / 12)
		return false;
	row = find_row(package, &index, section->sh_offset + sizeof(index), id);
	kinds = section->sh_offset + sizeof(index) + index.slots * UINT64_C(12);
	offsets = kinds + (uint64_t)row * index.columns * sizeof(uint32_t);
	sizes = offsets + (uint64_t)index.rows * index.columns * sizeof(uint32_t);
	for (uint32_t column = 0, kind, offset, size; row && column < index.columns; column++) {
		if (!read_word(package, kinds, column, &kind) ||
		    !read_word(package, offsets, column, &offset) ||
		    !read_word(package, sizes, column, &size))
			return false;
		if (kind < ARRAY_SIZE(parts->in_package))
			parts->in_package[kind] = (struct extent){ .offset = offset, .size = size };
	}
	return row;
}

/* What the skeleton's file holds for the unit in one section, from the attribute's offset on. */
static struct borrowed borrow(struct units *units, const char *name, Dwarf_Die *skeleton,
			      unsigned int attribute)
{
	const struct view_part *part = units->view.parts;
	Dwarf_Attribute value;
	Dwarf_Word base = 0;
	uint32_t length;
	uint64_t size = MAX_BORROWED;

	while (part < units->view.parts + units->view.count && !streq(part->name, name))
		part++;
	dwarf_formudata(dwarf_attr(skeleton, attribute, &value), &base);
	if (part == units->view.parts + units->view.count || base >= part->size)
		return (struct borrowed){};
	if (attribute == DW_AT_addr_base && base >= 8) {
		memcpy(&length, part->data + base - 8, sizeof(length));
		size = length;
	}
	return (struct borrowed){ part->data + base, MIN(size, part->size - base) };
}

static bool find_root(struct split_unit *split, uint64_t wanted)
{
	uint64_t id;

	vec_each(unit, &split->units->all)
		if (units_root(split->units, unit, true, &split->root) &&
		    type_of(&split->root, &id) == DW_UT_split_compile && id == wanted)
			return true;
	return false;
}

struct split_unit split_open(struct split_files *files, struct units *units, Dwarf_Die *skeleton)
{
	bool is_gnu = !dwarf_hasattr(skeleton, DW_AT_dwo_name);
	const char *name =
		units_string(units, skeleton, is_gnu ? DW_AT_GNU_dwo_name : DW_AT_dwo_name);
	struct split_parts parts = {
		.addresses = borrow(units, ".debug_addr", skeleton,
				    is_gnu ? DW_AT_GNU_addr_base : DW_AT_addr_base),
	};
	struct split_unit split = {};
	uint64_t id = 0;

	type_of(skeleton, &id);
	if (is_gnu)
		parts.ranges = borrow(units, ".debug_ranges", skeleton, DW_AT_GNU_ranges_base);
	if (!files->looked_for_package)
		files->package = debugfile_find_package(units->view.file, files->origin);
	files->looked_for_package = true;
	if (files->package && find_in_package(files->package, id, &parts))
		split.units = units_open_split(files->package, &parts);
	else if (name)
		split.dwo = debugfile_find_split(units->view.file, files->origin, name,
						 units_string(units, skeleton, DW_AT_comp_dir));
	if (split.dwo) {
		memset(parts.in_package, 0, sizeof(parts.in_package));
		split.units = units_open_split(split.dwo, &parts);
	}
	/* A file from another build has another id. */
	if (!split.units || !find_root(&split, id)) {
		units->view.file->damaged |= split.dwo && split.dwo->damaged;
		split_close(&split);
	} else if (split.dwo && view_load_all(&split.units->view, split.units->strings)) {
		file_close_at(&split.dwo->fd); /* a program may have thousands */
	}
	return split;
}

void split_close(struct split_unit *unit)
{
	units_free(unit->units);
	elffile_free(unit->dwo);
	*unit = (struct split_unit){};
}
