#include "sym/gofind.h"

#include "base/util.h"
#include "sym/dynamic.h"

#define NT_GO_BUILD_ID 4
#define MAX_SCANNED (UINT64_C(256) << 20)
#define SCAN_WORDS 2048

/* Positions of words in runtime.moduledata. */
enum {
	MODULE_HEADER = 0,
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_FUNCDATA_1_18 = 38,
	MODULE_FUNCDATA_1_20 = 40,
	MODULE_WORDS,
};

struct module {
	uint64_t address;
	uint64_t words[MODULE_WORDS];
};

struct search {
	struct elf_file *elf;
	struct go_tables *tables;
	struct module module;
};

static bool is_header_at(struct search *search, uint64_t address)
{
	struct go_header *header = &search->tables->header;
	struct extent *pclntab = &search->tables->pclntab;

	return elffile_extent_at(search->elf, address, pclntab) &&
	       elffile_read_at(search->elf, address, header, sizeof(*header)) &&
	       (header->magic == GO_1_18 || header->magic == GO_1_20) &&
	       header->pointer_size == 8 && header->instruction_size && header->function_count &&
	       header->names >= sizeof(*header) && header->names < header->unit_files &&
	       header->unit_files <= header->file_names && header->file_names <= header->programs &&
	       header->programs <= header->functions && header->functions < pclntab->size &&
	       header->function_count < (pclntab->size - header->functions) / 8;
}

static bool check_header(struct search *search, uint64_t address, uint64_t word)
{
	return ((uint32_t)word | 1) == GO_1_20 && is_header_at(search, address);
}

static bool is_module(const struct search *search)
{
	const uint64_t *words = search->module.words;

	return words[MODULE_NAMES] - words[MODULE_HEADER] == search->tables->header.names;
}

static bool check_module(struct search *search, uint64_t address, uint64_t word)
{
	return word - search->elf->bias == search->tables->pclntab.address &&
	       elffile_read_at(search->elf, address, search->module.words,
			       sizeof(search->module.words)) &&
	       is_module(search);
}

typedef bool word_check(struct search *search, uint64_t address, uint64_t word);

static bool scan_segment(struct search *search, const Elf64_Phdr *segment, uint64_t size,
			 word_check *check)
{
	uint64_t words[SCAN_WORDS];

	for (uint64_t at = -segment->p_vaddr % 8; at + 8 <= size; at += sizeof(words)) {
		size_t count = MIN(SCAN_WORDS, (size - at) / 8);

		if (!elffile_read(search->elf, segment->p_offset + at, words, count * 8))
			return false;
		for (size_t i = 0; i < count; i++)
			if (check(search, segment->p_vaddr + at + i * 8, words[i]))
				return true;
	}
	return false;
}

/* Offers each word of the segments whose permissions are `flags`, until check() accepts one. */
static bool scan(struct search *search, uint32_t flags, word_check *check)
{
	uint64_t budget = MAX_SCANNED;

	for (size_t i = search->elf->segment_count; i--;) {
		const Elf64_Phdr *segment = &search->elf->segments[i];
		uint64_t size = MIN(segment->p_filesz, budget);

		if (segment->p_type != PT_LOAD || segment->p_flags != flags)
			continue;
		if (scan_segment(search, segment, size, check))
			return true;
		budget -= size;
	}
	return false;
}

static bool find_header(struct search *search)
{
	struct elf_file *elf = search->elf;
	const Elf64_Shdr *section = elffile_section(elf, ".gopclntab") ?:
					    elffile_section(elf, ".data.rel.ro.gopclntab");

	if (section)
		return is_header_at(search, section->sh_addr);
	/* A C linker merges the table of a position-independent program into other data. */
	if (!elffile_section(elf, ".go.buildinfo") && !elffile_note(elf, "Go", NT_GO_BUILD_ID).size)
		return false;
	return scan(search, PF_R, check_header) || scan(search, PF_R | PF_W, check_header) ||
	       scan(search, PF_R | PF_X, check_header);
}

static void spot_module(const Elf64_Rela *relocation, void *context)
{
	struct search *search = context;

	if ((uint64_t)relocation->r_addend == search->tables->pclntab.address)
		search->module.address = relocation->r_offset;
}

static void relocate_module(const Elf64_Rela *relocation, void *context)
{
	struct module *module = context;
	uint64_t word = (relocation->r_offset - module->address) / 8;

	if (word < MODULE_WORDS)
		module->words[word] = relocation->r_addend;
}

static bool find_module(struct search *search)
{
	if (scan(search, PF_R | PF_W, check_module))
		return true;
	/* lld leaves pointers zero in the file, for the loader to fill in. */
	search->module = (struct module){};
	relocations_visit(search->elf, spot_module, search);
	if (search->module.address)
		relocations_visit(search->elf, relocate_module, &search->module);
	return is_module(search);
}

bool go_find_tables(struct elf_file *elf, struct go_tables *tables)
{
	struct search search = { .elf = elf, .tables = tables };
	const uint64_t *words = search.module.words;

	*tables = (struct go_tables){};
	if (!elffile_is_64(elf) || !find_header(&search))
		return false;
	if (find_module(&search)) {
		tables->text = words[MODULE_TEXT] - elf->bias;
		tables->funcdata = words[tables->header.magic == GO_1_18 ? MODULE_FUNCDATA_1_18 :
									   MODULE_FUNCDATA_1_20] -
				   elf->bias;
	} else {
		/* Zero since Go 1.26. */
		tables->text = tables->header.text ? tables->header.text - elf->bias : 0;
	}
	elf->damaged |= !tables->text;
	return tables->text;
}
