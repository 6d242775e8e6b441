#include "sym/variables.h"

#include <inttypes.h>
#include <pthread.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "base/vec.h"
#include "sym/demangle.h"
#include "sym/dynamic.h"

#define MAX_SYMBOLS (16 << 20)
#define SOURCES 3

struct variable {
	uint64_t address, size;
	uint32_t name, source;
};

struct variables {
	struct elf_file *elf;
	struct symbol_section sources[SOURCES];
	VEC(struct variable) all;
};

static void add_source(struct variables *table, uint32_t source)
{
	const struct symbol_section *section = &table->sources[source];
	size_t total = MIN(symbol_count(section), MAX_SYMBOLS);
	Elf64_Sym symbols[1024];

	for (size_t done = 0; done < total; done += ARRAY_SIZE(symbols)) {
		size_t count = MIN(ARRAY_SIZE(symbols), total - done);

		if (!symbols_read(section, done, symbols, count))
			return;
		for (const Elf64_Sym *symbol = symbols; symbol < symbols + count; symbol++)
			if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_size &&
			    symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS)
				vec_push(&table->all,
					 (struct variable){ symbol->st_value, symbol->st_size,
							    symbol->st_name, source });
	}
}

/* Of several names for one address, the exported one comes last, where a search begins. */
static int by_address(const void *left, const void *right)
{
	const struct variable *a = left, *b = right;

	return compare(a->address, b->address)	     ?:
		       compare(a->source, b->source) ?:
						       compare(a->name, b->name);
}

struct variables *variables_load(struct elf_file *elf, struct elf_file *debug)
{
	struct variables *table = xnew(struct variables);

	table->elf = elf;
	if (static_symbols(elf, &table->sources[0]))
		add_source(table, 0);
	if (debug && static_symbols(debug, &table->sources[1]))
		add_source(table, 1);
	if (dynamic_symbols(elf, &table->sources[2]))
		add_source(table, 2);
	vec_sort(&table->all, by_address);
	return table;
}

void variables_free(struct variables *table)
{
	if (table)
		vec_free(&table->all);
	free(table);
}

/* Segments can share a page of the file. Of those, it is the last that stays writable. */
static bool address_of(const struct elf_file *elf, const struct variable_place *place,
		       uint64_t *address)
{
	uint64_t page_size = getpagesize();

	for (size_t left = elf->segment_count; left; left--) {
		const Elf64_Phdr *segment = &elf->segments[left - 1];
		uint64_t into = place->area_offset + place->distance - segment->p_offset;

		*address = segment->p_vaddr + into;
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
		    place->area_offset + page_size > segment->p_offset && into < segment->p_memsz)
			return true;
	}
	return false;
}

static const struct variable *find_covering(const struct variables *table, uint64_t address)
{
	size_t low = 0, high = table->all.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (table->all.at[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || address - table->all.at[low - 1].address >= table->all.at[low - 1].size)
		return NULL;
	return &table->all.at[low - 1];
}

char *variables_name(const struct variables *table, const struct variable_place *place)
{
	const struct variable *variable;
	const struct symbol_section *section;
	char mangled[SYMBOL_NAME_MAX];
	autofree char *name = NULL;
	uint64_t address;

	variable = address_of(table->elf, place, &address) ? find_covering(table, address) : NULL;
	if (!variable)
		return NULL;
	section = &table->sources[variable->source];
	if (!elffile_string(section->elf, &section->names, variable->name, mangled,
			    sizeof(mangled)) ||
	    !mangled[0])
		return NULL;
	strip_symbol_suffixes(mangled);
	name = demangle(mangled);
	if (address == variable->address || variable->size <= sizeof(pthread_rwlock_t))
		return take_ptr(name);
	return xasprintf("%s+%#" PRIx64, name, address - variable->address);
}
