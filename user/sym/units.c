#include "sym/units.h"

#include <dwarf.h>

#include "base/util.h"
#include "sym/demangle.h"

#define MAX_UNITS (1 << 18)
/* Room for a unit's header and its first entry. */
#define UNIT_HEAD_SIZE 1024

/* Sections that libdw indexes into from anywhere. Locations and macros are never read. */
static const char *const tables[] = { ".debug_abbrev",	 ".debug_addr",	    ".debug_str_offsets",
				      ".debug_line_str", ".debug_rnglists", ".debug_ranges" };

static bool open_sections(struct units *units)
{
	struct view *view = &units->view;
	struct view_part *whole[ARRAY_SIZE(tables)];

	units->info = view_add_section(view, ".debug_info");
	units->strings = view_add_section(view, ".debug_str");
	units->lines = view_add_section(view, ".debug_line");
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		whole[i] = view_add_section(view, tables[i]);
	/* A dwz file may hold strings alone, which libdw does not take for DWARF. */
	if (!units->info && !units->lines)
		view_add(view, ".debug_frame", (struct extent){ .size = 1 });
	if (!view_open(view))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		if (!view_load_all(view, whole[i]))
			return false;
	units->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
	return units->dwarf;
}

/* In a package, only the unit's own share of the section. */
static struct view_part *add_share(struct view *view, const char *name, struct extent share)
{
	struct view_part *part = view_add_section(view, name);

	if (part && share.size) {
		part->failed = part->compression || share.offset + share.size > part->size;
		part->stored.offset += share.offset;
		part->size = MIN(share.size, part->size);
	}
	return part;
}

/* Room for bytes that come from elsewhere. */
static struct view_part *add_room(struct view *view, const char *name, size_t size)
{
	struct view_part *part = view_add(view, name, (struct extent){ .size = !!size });

	if (part)
		part->size = size;
	return part;
}

static bool open_split_sections(struct units *units, const struct split_parts *parts)
{
	const struct extent *shares = parts->in_package;
	struct view *view = &units->view;
	struct view_part *addresses = add_room(view, ".debug_addr.dwo", parts->addresses.size);
	struct view_part *ranges = add_room(view, ".debug_ranges.dwo", parts->ranges.size);
	struct view_part *whole[] = {
		add_share(view, ".debug_abbrev.dwo", shares[DW_SECT_ABBREV]),
		add_share(view, ".debug_str_offsets.dwo", shares[DW_SECT_STR_OFFSETS]),
		add_share(view, ".debug_rnglists.dwo", shares[DW_SECT_RNGLISTS]),
	};

	units->info = add_share(view, ".debug_info.dwo", shares[DW_SECT_INFO]);
	units->strings = view_add_section(view, ".debug_str.dwo");
	if (!units->info || !view_open(view))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(whole); i++)
		if (!view_load_all(view, whole[i]))
			return false;
	if (addresses)
		memcpy(addresses->data, parts->addresses.bytes, addresses->size);
	if (ranges)
		memcpy(ranges->data, parts->ranges.bytes, ranges->size);
	units->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
	return units->dwarf;
}

/* To reach any unit, libdw walks the headers of all before it. */
static void list_units(struct units *units)
{
	Dwarf_Off start = 0, end;
	size_t header_size;

	while (units->all.len < MAX_UNITS &&
	       view_load(&units->view, units->info, start, UNIT_HEAD_SIZE) &&
	       dwarf_next_unit(units->dwarf, start, &end, &header_size, NULL, NULL, NULL, NULL,
			       NULL, NULL) == 0 &&
	       end > start + header_size && end <= units->info->size) {
		vec_push(&units->all,
			 (struct unit){ .start = start, .end = end, .root = start + header_size });
		start = end;
	}
	units->view.file->damaged |= units->info && start != units->info->size;
}

static struct units *open_one(struct elf_file *elf, const struct split_parts *parts)
{
	struct units *units = xnew(struct units);

	units->view = view_of(elf);
	if (!(parts ? open_split_sections(units, parts) : open_sections(units))) {
		elf->damaged = true;
		units_free(units);
		return NULL;
	}
	list_units(units);
	return units;
}

struct units *units_open(struct elf_file *elf, struct elf_file *shared)
{
	struct units *units = open_one(elf, NULL);

	if (units && shared)
		units->shared = open_one(shared, NULL);
	if (units && units->shared)
		dwarf_setalt(units->dwarf, units->shared->dwarf);
	return units;
}

struct units *units_open_split(struct elf_file *elf, const struct split_parts *parts)
{
	return open_one(elf, parts);
}

static void free_one(struct units *units)
{
	if (!units)
		return;
	dwarf_end(units->dwarf);
	view_close(&units->view);
	vec_free(&units->all);
	free(units);
}

void units_free(struct units *units)
{
	struct units *shared = units ? units->shared : NULL;

	free_one(units);
	free_one(shared);
}

static bool load_unit(struct units *units, struct unit *unit)
{
	if (!unit->is_loaded)
		unit->is_loaded =
			view_load(&units->view, units->info, unit->start, unit->end - unit->start);
	return unit->is_loaded;
}

bool units_root(struct units *units, struct unit *unit, bool whole, Dwarf_Die *root)
{
	return (!whole || load_unit(units, unit)) && dwarf_offdie(units->dwarf, unit->root, root);
}

static int holds_offset(const void *key, const void *item)
{
	uint64_t offset = *(const uint64_t *)key;
	const struct unit *unit = item;

	return (offset >= unit->end) - (offset < unit->start);
}

static bool load_around(struct units *units, const Dwarf_Die *die)
{
	struct unit *unit;
	uint64_t offset;

	if (!units || !units->all.len || !view_part_has(units->info, die->addr))
		return false;
	offset = (char *)die->addr - units->info->data;
	unit = bsearch(&offset, units->all.at, units->all.len, sizeof(*unit), holds_offset);
	return unit && load_unit(units, unit);
}

bool units_follow(struct units *units, Dwarf_Die *die, unsigned int attribute, Dwarf_Die *to)
{
	Dwarf_Attribute value;
	Dwarf_Die target;

	if (!dwarf_formref_die(dwarf_attr(die, attribute, &value), &target) ||
	    !(load_around(units, &target) || load_around(units->shared, &target)))
		return false;
	*to = target;
	return true;
}

static bool load_string(struct units *units, const char *text)
{
	return !units || !view_part_has(units->strings, text) ||
	       view_load(&units->view, units->strings, text - units->strings->data,
			 SYMBOL_NAME_MAX);
}

const char *units_string(struct units *units, Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute value;
	const char *text = dwarf_formstring(dwarf_attr(die, attribute, &value));

	if (!text || !load_string(units, text) || !load_string(units->shared, text))
		return NULL;
	return *text ? text : NULL;
}

bool units_load_lines(struct units *units, Dwarf_Die *root)
{
	struct __attribute__((packed)) {
		uint32_t narrow;
		uint64_t wide;
	} length;
	Dwarf_Attribute value;
	Dwarf_Word offset;

	if (dwarf_formudata(dwarf_attr(root, DW_AT_stmt_list, &value), &offset) != 0 ||
	    !view_load(&units->view, units->lines, offset, sizeof(length)) ||
	    units->lines->size - offset < sizeof(length))
		return false;
	memcpy(&length, units->lines->data + offset, sizeof(length));
	units_string(units, root, DW_AT_comp_dir); /* libdw puts it before file names */
	return view_load(&units->view, units->lines, offset,
			 sizeof(length) +
				 (length.narrow == UINT32_MAX ? length.wide : length.narrow));
}
