#include "sym/symtab.h"

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/util.h"
#include "base/vec.h"
#include "sym/cfi.h"
#include "sym/demangle.h"
#include "sym/dynamic.h"
#include "sym/instruction.h"

#define MAX_SYMBOLS (16 << 20)
#define MAX_ALIASES 32
/* How many entries back a function is looked for that encloses smaller ones. */
#define MAX_ENCLOSED 256
/* How far a symbol without a size may reach. After a dynamic one, the next may be missing. */
#define MAX_UNSIZED 4096
#define MAX_UNSIZED_DYNAMIC 256

enum source {
	FROM_STATIC,
	FROM_DEBUG,
	FROM_DYNAMIC,
	SOURCE_COUNT
};

struct entry {
	uint64_t address;
	uint32_t name;
	uint32_t size : 28;
	uint32_t source : 2;
	uint32_t is_local : 1;
	uint32_t is_unsized : 1; /* `size` is only a limit */
};

#define MAX_SIZE ((1U << 28) - 1)

struct known_name {
	const struct entry *entry;
	char *name;
	UT_hash_handle hh;
};

struct symtab {
	struct elf_file *elf;
	struct symbol_section sources[SOURCE_COUNT];
	VEC(struct entry) entries;
	struct known_name *known;
};

struct alias {
	char name[SYMBOL_NAME_MAX];
	bool is_local;
};

/* arm64 marks where code and data begin with symbols such as $x and $d.12. */
static bool is_marker(const struct symbol_section *section, const Elf64_Sym *symbol)
{
	char name[3];

	return !elffile_string(section->elf, &section->names, symbol->st_name, name,
			       sizeof(name)) ||
	       name[0] == '$' || streq(name, ".L");
}

/* Labels from assembly have no type, and count only inside a section of code. */
static bool is_code(const struct symbol_section *section, const Elf64_Sym *symbol, uint64_t *room)
{
	const struct elf_file *elf = section->elf;
	int type = ELF64_ST_TYPE(symbol->st_info);
	const Elf64_Shdr *home = NULL;

	if (!symbol->st_name || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
		return false;
	if (symbol->st_shndx < elf->section_count)
		home = &elf->sections[symbol->st_shndx];
	*room = UINT64_MAX;
	if (home && symbol->st_value - home->sh_addr < home->sh_size)
		*room = home->sh_size - (symbol->st_value - home->sh_addr);
	if (type == STT_FUNC || type == STT_GNU_IFUNC)
		return true;
	return type == STT_NOTYPE && *room != UINT64_MAX && (home->sh_flags & SHF_EXECINSTR) &&
	       !is_marker(section, symbol);
}

static void add_symbol(struct symtab *table, enum source source, const Elf64_Sym *symbol)
{
	uint64_t reach = source == FROM_DYNAMIC ? MAX_UNSIZED_DYNAMIC : MAX_UNSIZED, room;

	if (!is_code(&table->sources[source], symbol, &room))
		return;
	vec_push(&table->entries,
		 (struct entry){
			 .address = symbol->st_value,
			 .name = symbol->st_name,
			 .size = MIN(MIN(symbol->st_size ?: reach, room), MAX_SIZE),
			 .source = source,
			 .is_local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL,
			 .is_unsized = !symbol->st_size,
		 });
}

static void add_source(struct symtab *table, enum source source)
{
	const struct symbol_section *section = &table->sources[source];
	size_t total = symbol_count(section);
	Elf64_Sym symbols[1024];

	if (total > MAX_SYMBOLS) {
		section->elf->damaged = true;
		return;
	}
	for (size_t done = 0; done < total; done += ARRAY_SIZE(symbols)) {
		size_t count = MIN(ARRAY_SIZE(symbols), total - done);

		if (!symbols_read(section, done, symbols, count))
			return;
		for (size_t i = 0; i < count; i++)
			add_symbol(table, source, &symbols[i]);
	}
}

/* Among equal addresses, the sized come first, and the exported last, where a search begins. */
static int by_address(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->address != b->address)
		return compare(a->address, b->address);
	if (a->is_unsized != b->is_unsized)
		return a->is_unsized - b->is_unsized;
	return a->is_local != b->is_local ? b->is_local - a->is_local : compare(a->name, b->name);
}

/* A label inside a function does not rename the rest of it. */
static void drop_inner_labels(struct symtab *table)
{
	uint64_t covered = 0;
	size_t kept = 0;

	vec_each(entry, &table->entries) {
		if (!entry->is_unsized)
			covered = MAX(covered, entry->address + entry->size);
		else if (entry->address < covered)
			continue;
		table->entries.at[kept++] = *entry;
	}
	table->entries.len = kept;
}

struct symtab *symtab_load(struct elf_file *elf, struct elf_file *debug)
{
	struct symtab *table = xnew(struct symtab);

	table->elf = elf;
	if (static_symbols(elf, &table->sources[FROM_STATIC]))
		add_source(table, FROM_STATIC);
	if (debug && static_symbols(debug, &table->sources[FROM_DEBUG]))
		add_source(table, FROM_DEBUG);
	/* Even beside the others: MiniDebugInfo and `strip -K` leave the exported ones out. */
	if (dynamic_symbols(elf, &table->sources[FROM_DYNAMIC]))
		add_source(table, FROM_DYNAMIC);
	vec_sort(&table->entries, by_address);
	drop_inner_labels(table);
	return table;
}

static void free_known(struct known_name *known)
{
	free(known->name);
	free(known);
}

void symtab_free(struct symtab *table)
{
	if (!table)
		return;
	hash_free(table->known, free_known);
	vec_free(&table->entries);
	free(table);
}

/*
 * How far the code that starts at a dynamic symbol runs on, up to the entry's limit. What follows
 * may be hidden functions, which nothing else tells of in a library such as musl.
 */
static uint64_t reach_of_code(struct elf_file *elf, const struct entry *entry)
{
	uint8_t code[MAX_UNSIZED_DYNAMIC];
	int64_t at = 0, farthest = 0;
	struct extent rest;

	if (entry->source != FROM_DYNAMIC || elf->header.e_machine != arch_machine ||
	    !elffile_extent_at(elf, entry->address, &rest) ||
	    rest.offset + entry->size > (uint64_t)elf->opened_as.st_size ||
	    !elffile_read(elf, rest.offset, code, entry->size))
		return entry->size;
	while (at < entry->size) {
		struct instruction instruction = arch_decode(code, at, entry->size);

		if (instruction.flow == FLOW_BRANCH && at + instruction.distance < entry->size)
			farthest = MAX(farthest, at + instruction.distance);
		at += instruction.size;
		if (instruction.flow >= FLOW_JUMP && at > farthest)
			break;
	}
	return at;
}

/* How many entries start at `address` or before it. */
static size_t count_up_to(const struct symtab *table, uint64_t address)
{
	size_t low = 0, high = table->entries.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (table->entries.at[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct entry *find_covering(struct symtab *table, uint64_t address)
{
	size_t low = count_up_to(table, address);

	for (size_t back = 1; back <= MIN(low, MAX_ENCLOSED); back++) {
		const struct entry *entry = &table->entries.at[low - back];

		if (address - entry->address >= entry->size)
			continue;
		if (!entry->is_unsized)
			return entry;
		/* It ends at the next symbol, or where the unwind tables know of a function. */
		if (entry->address == table->entries.at[low - 1].address &&
		    address < cfi_next_function(table->elf, entry->address) &&
		    address - entry->address < reach_of_code(table->elf, entry))
			return entry;
	}
	return NULL;
}

/* `read` before `__read`, an exported name before an internal one, `open` before `open64`. */
static bool is_better(const struct alias *a, const struct alias *b)
{
	int order = compare(strspn(a->name, "_"), strspn(b->name, "_"));

	order = order ?: a->is_local - b->is_local;
	order = order ?: compare(strlen(a->name), strlen(b->name));
	return (order ?: strcmp(b->name, a->name)) < 0;
}

/* Chooses among `last` and the entries before it that name the same code. */
static char *best_name(struct symtab *table, const struct entry *last)
{
	size_t count = MIN((size_t)(last - table->entries.at) + 1, MAX_ALIASES);
	struct alias best = {}, alias;

	for (size_t back = 0; back < count && (last - back)->address == last->address; back++) {
		const struct entry *entry = last - back;
		const struct symbol_section *section = &table->sources[entry->source];

		if ((entry->size < last->size && !entry->is_unsized) ||
		    !elffile_string(section->elf, &section->names, entry->name, alias.name,
				    sizeof(alias.name)))
			continue;
		strip_symbol_suffixes(alias.name);
		alias.is_local = entry->is_local;
		if (alias.name[0] && (!best.name[0] || is_better(&alias, &best)))
			best = alias;
	}
	return best.name[0] ? demangle(best.name) : NULL;
}

const char *symtab_lookup(struct symtab *table, uint64_t address)
{
	const struct entry *entry = find_covering(table, address);
	struct known_name *known;

	if (!entry)
		return NULL;
	HASH_FIND_PTR(table->known, &entry, known);
	if (!known) {
		known = xnew(struct known_name);
		known->entry = entry;
		known->name = best_name(table, entry);
		HASH_ADD_PTR(table->known, entry, known);
	}
	return known->name;
}

uint64_t symtab_same_for(const struct symtab *table, uint64_t address)
{
	size_t count = count_up_to(table, address);
	const struct entry *entry = count ? &table->entries.at[count - 1] : NULL;
	uint64_t next = count < table->entries.len ? table->entries.at[count].address : UINT64_MAX;

	if (!entry || entry->is_unsized || address - entry->address >= entry->size)
		return 0;
	return MIN(entry->size - (address - entry->address), next - address);
}
