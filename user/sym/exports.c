#include "sym/exports.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/util.h"
#include "sym/dynamic.h"

#define MOST_BYTES (32U << 20)

static struct exports load(struct elf_file *elf,
			   bool (*find_section)(struct elf_file *, struct symbol_section *))
{
	struct symbol_section section;
	struct exports exports;

	if (!find_section(elf, &section) || section.symbols.size > MOST_BYTES ||
	    section.names.size > MOST_BYTES)
		return (struct exports){};
	exports.count = symbol_count(&section);
	exports.symbols = xcalloc(exports.count + 1, sizeof(*exports.symbols));
	exports.names_size = section.names.size;
	exports.names = xcalloc(exports.names_size + 1, 1);
	if (!symbols_read(&section, 0, exports.symbols, exports.count) ||
	    !elffile_read(elf, section.names.offset, exports.names, exports.names_size))
		exports.count = 0;
	return exports;
}

struct exports exports_load(struct elf_file *elf)
{
	return load(elf, dynamic_symbols);
}

struct exports exports_load_all(struct elf_file *elf)
{
	return load(elf, static_symbols);
}

void exports_free(struct exports *exports)
{
	free(exports->symbols);
	free(exports->names);
	*exports = (struct exports){};
}

static const Elf64_Sym *find(const struct exports *exports, const char *name, size_t length)
{
	for (size_t i = 0; i < exports->count; i++) {
		const Elf64_Sym *symbol = &exports->symbols[i];

		if (symbol->st_shndx != SHN_UNDEF && symbol->st_name < exports->names_size &&
		    strncmp(exports->names + symbol->st_name, name, length) == 0)
			return symbol;
	}
	return NULL;
}

const Elf64_Sym *exports_find(const struct exports *exports, const char *name)
{
	return find(exports, name, strlen(name) + 1);
}

const Elf64_Sym *exports_find_prefix(const struct exports *exports, const char *prefix)
{
	return find(exports, prefix, strlen(prefix));
}
