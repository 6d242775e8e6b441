#include "sym/dynamic.h"

#include "base/util.h"

#define MAX_DYNAMIC_ENTRIES 512
#define MAX_BUCKETS (4 << 20)
#define MAX_CHAIN 65536
#define MAX_RELOCATIONS (16 << 20)

struct dynamic_tags {
	uint64_t symbols, names, names_size, hash, gnu_hash;
};

static size_t symbol_size(const struct elf_file *elf)
{
	return elffile_is_64(elf) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

size_t symbol_count(const struct symbol_section *section)
{
	return section->symbols.size / symbol_size(section->elf);
}

bool symbols_read(const struct symbol_section *section, size_t first, Elf64_Sym *to, size_t count)
{
	size_t size = symbol_size(section->elf);

	if (first + count > symbol_count(section) ||
	    !elffile_read(section->elf, section->symbols.offset + first * size, to, count * size))
		return false;
	/* Backwards, so that no narrow symbol is overwritten before it is read. */
	while (size == sizeof(Elf32_Sym) && count--) {
		Elf32_Sym s;

		memcpy(&s, (char *)to + count * size, size);
		to[count] = (Elf64_Sym){ s.st_name,  s.st_info,	 s.st_other,
					 s.st_shndx, s.st_value, s.st_size };
	}
	return true;
}

static bool by_section_type(struct elf_file *elf, uint32_t type, struct symbol_section *found)
{
	for (size_t i = 0; i < elf->section_count; i++) {
		const Elf64_Shdr *section = &elf->sections[i];

		if (section->sh_type != type)
			continue;
		if (section->sh_link >= elf->section_count ||
		    elf->sections[section->sh_link].sh_type != SHT_STRTAB) {
			elf->damaged = true;
			return false;
		}
		*found =
			(struct symbol_section){ elf, section_extent(section),
						 section_extent(&elf->sections[section->sh_link]) };
		return elffile_holds(elf, found->symbols.offset, found->symbols.size) &&
		       elffile_holds(elf, found->names.offset, found->names.size);
	}
	return false;
}

bool static_symbols(struct elf_file *elf, struct symbol_section *section)
{
	return by_section_type(elf, SHT_SYMTAB, section);
}

/* glibc relocates the pointers of the dynamic section; musl does not. */
static uint64_t unrelocated(const struct elf_file *elf, uint64_t pointer)
{
	struct extent extent;

	return elffile_extent_at(elf, pointer - elf->bias, &extent) ? pointer - elf->bias : pointer;
}

static bool read_tags(struct elf_file *elf, struct dynamic_tags *tags)
{
	const Elf64_Phdr *segment = elffile_segment(elf, PT_DYNAMIC);
	Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
	size_t count;

	if (!segment || !elffile_is_64(elf))
		return false;
	count = MIN(segment->p_filesz / sizeof(*entries), ARRAY_SIZE(entries));
	if (!elffile_read(elf, segment->p_offset, entries, count * sizeof(*entries)))
		return false;
	for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
		uint64_t value = entries[i].d_un.d_val;

		if (entries[i].d_tag == DT_SYMTAB)
			tags->symbols = unrelocated(elf, value);
		else if (entries[i].d_tag == DT_STRTAB)
			tags->names = unrelocated(elf, value);
		else if (entries[i].d_tag == DT_STRSZ)
			tags->names_size = value;
		else if (entries[i].d_tag == DT_HASH)
			tags->hash = unrelocated(elf, value);
		else if (entries[i].d_tag == DT_GNU_HASH)
			tags->gnu_hash = unrelocated(elf, value);
	}
	return tags->symbols && tags->names;
}

/* The last symbol ends the chain of the bucket that starts last. */
static uint64_t count_by_gnu_hash(struct elf_file *elf, uint64_t address)
{
	struct {
		uint32_t buckets, first_symbol, bloom_words, bloom_shift;
	} header;
	uint32_t words[1024], last = 0;

	if (!elffile_read_at(elf, address, &header, sizeof(header)) || header.buckets > MAX_BUCKETS)
		return 0;
	address += sizeof(header) + header.bloom_words * sizeof(uint64_t);
	for (size_t left = header.buckets, count; left; left -= count) {
		count = MIN(left, ARRAY_SIZE(words));
		if (!elffile_read_at(elf, address, words, count * sizeof(*words)))
			return 0;
		for (size_t i = 0; i < count; i++)
			last = MAX(last, words[i]);
		address += count * sizeof(*words);
	}
	if (last < header.first_symbol)
		return 0;
	address += (last - header.first_symbol) * sizeof(*words);
	for (uint64_t i = 0; i < MAX_CHAIN; i++) {
		if (!elffile_read_at(elf, address + i * sizeof(*words), words, sizeof(*words)))
			break;
		if (words[0] & 1)
			return last + i + 1;
	}
	return 0;
}

static uint64_t count_by_hash(struct elf_file *elf, const struct dynamic_tags *tags)
{
	struct {
		uint32_t buckets, symbols;
	} header;

	if (tags->hash && elffile_read_at(elf, tags->hash, &header, sizeof(header)))
		return header.symbols;
	return tags->gnu_hash ? count_by_gnu_hash(elf, tags->gnu_hash) : 0;
}

bool dynamic_symbols(struct elf_file *elf, struct symbol_section *section)
{
	struct dynamic_tags tags = {};

	if (by_section_type(elf, SHT_DYNSYM, section))
		return true;
	if (!read_tags(elf, &tags) || !elffile_extent_at(elf, tags.symbols, &section->symbols) ||
	    !elffile_extent_at(elf, tags.names, &section->names))
		return false;
	section->elf = elf;
	section->symbols.size =
		MIN(section->symbols.size, count_by_hash(elf, &tags) * sizeof(Elf64_Sym));
	section->names.size = MIN(section->names.size, tags.names_size);
	return section->symbols.size;
}

void relocations_visit(struct elf_file *elf, void (*visit)(const Elf64_Rela *, void *),
		       void *context)
{
	size_t budget = MAX_RELOCATIONS;
	Elf64_Rela chunk[1024];

	for (size_t i = 0; i < elf->section_count && elffile_is_64(elf); i++) {
		const Elf64_Shdr *section = &elf->sections[i];
		size_t total = MIN(section->sh_size / sizeof(*chunk), budget);

		if (section->sh_type != SHT_RELA || !(section->sh_flags & SHF_ALLOC))
			continue;
		budget -= total;
		for (size_t done = 0; done < total; done += ARRAY_SIZE(chunk)) {
			size_t count = MIN(ARRAY_SIZE(chunk), total - done);

			if (!elffile_read(elf, section->sh_offset + done * sizeof(*chunk), chunk,
					  count * sizeof(*chunk)))
				return;
			for (size_t k = 0; k < count; k++)
				visit(&chunk[k], context);
		}
	}
}
