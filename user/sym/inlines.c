#include "sym/inlines.h"

#include <dwarf.h>

#include "base/hash.h"
#include "base/util.h"
#include "sym/diename.h"
#include "sym/split.h"

#define MAX_NESTING 512
#define MAX_RANGES (4 << 20) /* of all units, and again of the functions in one */
#define NO_CALLER UINT32_MAX

/* Code that belongs to a unit or a function, by its index. */
struct range {
	uint64_t low;
	uint32_t size, owner;
};

typedef VEC(struct range) range_list;

/* A function, or one place where it was inlined. Callers come before what they inline. */
struct function {
	uint32_t offset; /* from the start of the unit */
	uint32_t caller;
};

struct unit_index {
	bool is_built;
	struct split_unit split; /* where the entries are, if the unit is only a skeleton */
	VEC(struct function) functions;
	range_list ranges;
	Dwarf_Addr missing_base;
};

struct known_name {
	const void *origin;
	char *name;
	UT_hash_handle hh;
};

struct inlines {
	struct units *units;
	range_list unit_ranges;
	struct unit_index *indexes; /* one for each unit */
	struct known_name *names;
	struct split_files split_files;
};

/*
 * Returns whether the entry has any code. Lists of ranges count from the unit's start, which libdw
 * takes for 0 in a split unit: `missing_base` is that of its skeleton.
 */
static bool add_ranges(range_list *ranges, Dwarf_Die *die, uint32_t owner, uint64_t missing_base)
{
	size_t before = ranges->len;
	Dwarf_Addr base, low, high;
	ptrdiff_t at = 0;

	/* Linkers move the code that they discard to address 0 or 1. */
	while (ranges->len < MAX_RANGES && (at = dwarf_ranges(die, at, &base, &low, &high)) > 0) {
		uint64_t start = low < missing_base && dwarf_hasattr(die, DW_AT_ranges) ?
					 low + missing_base :
					 low;

		if (start > 1 && low < high && high - low <= UINT32_MAX)
			vec_push(ranges, (struct range){ start, high - low, owner });
	}
	return ranges->len > before;
}

static int by_start(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return a->low != b->low ? compare(a->low, b->low) : compare(a->owner, b->owner);
}

/* Of ranges that nest, the innermost one around `address`. */
static const struct range *find_range(const range_list *ranges, uint64_t address)
{
	size_t low = 0, high = ranges->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->at[middle].low <= address)
			low = middle + 1;
		else
			high = middle;
	}
	while (low--)
		if (address - ranges->at[low].low < ranges->at[low].size)
			return &ranges->at[low];
	return NULL;
}

struct inlines *inlines_open(struct elf_file *elf, struct elf_file *shared,
			     const struct origin *origin)
{
	struct units *units = units_open(elf, shared);
	struct inlines *inlines;

	if (!units)
		return NULL;
	inlines = xnew(struct inlines);
	inlines->units = units;
	inlines->split_files.origin = origin;
	inlines->indexes = xcalloc(units->all.len, sizeof(*inlines->indexes));
	/* Ask the units themselves: .debug_aranges leaves out those that clang compiled. */
	for (size_t i = 0; i < units->all.len; i++) {
		Dwarf_Die root;

		if (units_root(units, &units->all.at[i], false, &root))
			add_ranges(&inlines->unit_ranges, &root, i, 0);
	}
	vec_sort(&inlines->unit_ranges, by_start);
	return inlines;
}

static void free_known(struct known_name *known)
{
	free(known->name);
	free(known);
}

void inlines_free(struct inlines *inlines)
{
	if (!inlines)
		return;
	for (size_t i = 0; i < inlines->units->all.len; i++) {
		split_close(&inlines->indexes[i].split);
		vec_free(&inlines->indexes[i].functions);
		vec_free(&inlines->indexes[i].ranges);
	}
	free(inlines->indexes);
	elffile_free(inlines->split_files.package);
	vec_free(&inlines->unit_ranges);
	hash_free(inlines->names, free_known);
	units_free(inlines->units);
	free(inlines);
}

/* Records the entry if it is a function with code. Returns the caller for its children. */
static uint32_t index_entry(struct unit_index *index, Dwarf_Die *die, uint32_t caller)
{
	int tag = dwarf_tag(die);

	if (tag == DW_TAG_subprogram)
		caller = NO_CALLER;
	else if (tag != DW_TAG_inlined_subroutine || caller == NO_CALLER)
		return caller;
	if (!add_ranges(&index->ranges, die, index->functions.len, index->missing_base))
		return caller;
	vec_push(&index->functions, (struct function){ dwarf_cuoffset(die), caller });
	return index->functions.len - 1;
}

/* Visits each entry once, in order. Returns false if the tree is broken. */
static bool index_unit(struct unit_index *index, Dwarf_Die *root)
{
	struct level {
		Dwarf_Die die;
		uint32_t caller;
	} path[MAX_NESTING];
	int depth = 0, status = dwarf_child(root, &path[0].die);
	const void *last = root->addr;

	path[0].caller = NO_CALLER;
	while (status == 0 && path[depth].die.addr > last) {
		struct level *level = &path[depth];
		uint32_t caller = index_entry(index, &level->die, level->caller);

		last = level->die.addr;
		if (depth + 1 < MAX_NESTING && dwarf_child(&level->die, &level[1].die) == 0) {
			path[++depth].caller = caller;
			continue;
		}
		while ((status = dwarf_siblingof(&path[depth].die, &path[depth].die)) > 0 && depth)
			depth--;
	}
	return status > 0;
}

static const char *name_of(struct inlines *inlines, struct units *units, Dwarf_Die *die)
{
	struct known_name *known;
	Dwarf_Die origin = *die;

	units_follow(units, die, DW_AT_abstract_origin, &origin);
	HASH_FIND_PTR(inlines->names, &origin.addr, known);
	if (!known) {
		known = xnew(struct known_name);
		known->origin = origin.addr;
		known->name = die_function_name(units, &origin);
		HASH_ADD_PTR(inlines->names, origin, known);
	}
	return known->name;
}

static struct symbol place(struct pool *pool, const char *source, uint64_t line)
{
	if (!source || !*source || !line || line > INT32_MAX)
		return (struct symbol){};
	return (struct symbol){ .source = intern(pool, source), .line = line };
}

static struct symbol place_of_address(Dwarf_Die *root, const struct lookup *lookup)
{
	Dwarf_Line *row = dwarf_getsrc_die(root, lookup->address);
	int line = 0;

	dwarf_lineno(row, &line);
	return place(lookup->pool, dwarf_linesrc(row, NULL, NULL), line);
}

static struct symbol place_of_call(Dwarf_Die *root, Dwarf_Die *inlined, struct pool *pool)
{
	Dwarf_Attribute value;
	Dwarf_Word file, line;
	Dwarf_Files *files;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &value), &file) != 0 ||
	    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &value), &line) != 0 ||
	    dwarf_getsrcfiles(root, &files, NULL) != 0)
		return (struct symbol){};
	return place(pool, dwarf_filesrc(files, file, NULL, NULL), line);
}

static uint32_t innermost_function(struct inlines *inlines, uint32_t unit, Dwarf_Die *root,
				   uint64_t address)
{
	struct unit_index *index = &inlines->indexes[unit];
	const struct range *range;

	if (!index->is_built) {
		index->is_built = true;
		if (split_is_skeleton(root)) {
			index->split = split_open(&inlines->split_files, inlines->units, root);
			dwarf_lowpc(root, &index->missing_base);
		}
		inlines->units->view.file->damaged |=
			!index_unit(index, index->split.units ? &index->split.root : root);
		vec_sort(&index->ranges, by_start);
	}
	range = find_range(&index->ranges, address);
	return range ? range->owner : NO_CALLER;
}

size_t inlines_lookup(struct inlines *inlines, const struct lookup *lookup, const char *outer_name)
{
	const struct range *range = find_range(&inlines->unit_ranges, lookup->address);
	struct units *units = inlines->units;
	struct symbol symbol = {};
	struct unit *unit;
	Dwarf_Die root, die;
	size_t count = 0;
	bool lines;

	if (!range)
		return 0;
	unit = &units->all.at[range->owner];
	if (!units_root(units, unit, true, &root))
		return 0;
	lines = lookup->lines && units_load_lines(units, &root);
	if (lines)
		symbol = place_of_address(&root, lookup);
	for (uint32_t at = innermost_function(inlines, range->owner, &root, lookup->address);
	     at != NO_CALLER;) {
		struct unit_index *index = &inlines->indexes[range->owner];
		const struct function *function = &index->functions.at[at];
		struct units *holder = index->split.units ?: units;
		Dwarf_Die *first = index->split.units ? &index->split.root : &root;
		const char *name;

		if (!dwarf_offdie(holder->dwarf,
				  dwarf_dieoffset(first) - dwarf_cuoffset(first) + function->offset,
				  &die))
			return 0;
		at = function->caller;
		if (at == NO_CALLER) {
			outer_name = outer_name ?: name_of(inlines, holder, &die);
			break;
		}
		name = name_of(inlines, holder, &die);
		if (name) {
			symbol.name = intern(lookup->pool, name);
			count = lookup_add(lookup, count, symbol);
		}
		if (lines)
			symbol = place_of_call(&root, &die, lookup->pool);
	}
	if (!outer_name)
		return 0;
	symbol.name = intern(lookup->pool, outer_name);
	return lookup_add(lookup, count, symbol);
}
