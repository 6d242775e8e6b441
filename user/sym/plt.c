/* Stubs differ by linker and option, so each is decoded to find the slot that it jumps through. */
#include "sym/plt.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "sym/demangle.h"
#include "sym/dynamic.h"

#define ARM64_BTI_C 0xd503245fU
#define ARM64_BR_X17 0xd61f0220U
#define ARM64_MAX_STUB 6 /* instructions */

static const Elf64_Shdr *stub_section(const struct elf_file *elf, uint64_t address)
{
	for (size_t i = 0; i < elf->section_count; i++) {
		const Elf64_Shdr *section = &elf->sections[i];
		const char *name = elffile_section_name(elf, section);

		if (address - section->sh_addr < section->sh_size &&
		    (after_prefix(name, ".plt") || streq(name, ".iplt")))
			return section;
	}
	return NULL;
}

/* [endbr64] [bnd] jmp *slot(%rip) */
static uint64_t x86_slot_at(struct elf_file *elf, uint64_t stub)
{
	uint8_t code[4 + 1 + 6];
	int32_t distance;
	size_t at = 0;

	if (!elffile_read_at(elf, stub, code, sizeof(code)))
		return 0;
	if (memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0)
		at += 4;
	at += code[at] == 0xf2;
	if (code[at] != 0xff || code[at + 1] != 0x25)
		return 0;
	memcpy(&distance, code + at + 2, sizeof(distance));
	return stub + at + 6 + distance;
}

/* Stubs take 16 bytes if they bind lazily or start with endbr64, and otherwise 8. */
static uint64_t x86_slot(struct elf_file *elf, const Elf64_Shdr *section, uint64_t address)
{
	uint64_t into = address - section->sh_addr;
	uint8_t after_jump[2];
	bool is_short = elffile_read_at(elf, section->sh_addr + 6, after_jump, 2) &&
			memcmp(after_jump, "\x66\x90", 2) == 0;

	return x86_slot_at(elf, address - into % (is_short || section->sh_entsize == 8 ? 8 : 16));
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset]; add x16, ...; [autia1716] br x17; [nop] */
static uint64_t arm64_slot(struct elf_file *elf, uint64_t address)
{
	uint64_t at = address & ~UINT64_C(3);
	uint32_t code[2];

	if (elffile_read_at(elf, at, code, sizeof(*code)) && code[0] == ARM64_BTI_C)
		at += 4;
	for (int back = 0; back < ARM64_MAX_STUB; back++, at -= 4) {
		uint32_t pages;

		if (!elffile_read_at(elf, at, code, sizeof(code)))
			continue;
		if (back > 1 && code[0] == ARM64_BR_X17)
			break;
		if ((code[0] & 0x9f00001f) != 0x90000010 || (code[1] & 0xffc003ff) != 0xf9400211)
			continue;
		pages = (code[0] >> 5 & 0x7ffff) << 2 | (code[0] >> 29 & 3);
		return (at & ~UINT64_C(0xfff)) + (int64_t)(int32_t)(pages << 11) * 2 +
		       (uint64_t)(code[1] >> 10 & 0xfff) * 8;
	}
	return 0;
}

static void add_slot(const Elf64_Rela *relocation, void *context)
{
	struct plt *plt = context;

	switch (ELF64_R_TYPE(relocation->r_info)) {
	case R_X86_64_JUMP_SLOT:
	case R_X86_64_GLOB_DAT:
	case R_X86_64_IRELATIVE:
	case R_AARCH64_JUMP_SLOT:
	case R_AARCH64_IRELATIVE:
		vec_push(&plt->slots, (struct plt_slot){ relocation->r_offset, relocation->r_addend,
							 ELF64_R_SYM(relocation->r_info) });
		break;
	default:
		break;
	}
}

static const struct plt_slot *find_slot(struct plt *plt, struct elf_file *elf, uint64_t address)
{
	if (!plt->is_loaded)
		relocations_visit(elf, add_slot, plt);
	plt->is_loaded = true;
	vec_each(slot, &plt->slots)
		if (slot->address == address)
			return slot;
	return NULL;
}

static char *imported_name(struct elf_file *elf, uint32_t index)
{
	struct symbol_section section;
	char name[SYMBOL_NAME_MAX];
	Elf64_Sym symbol;

	if (!dynamic_symbols(elf, &section) || !symbols_read(&section, index, &symbol, 1) ||
	    !elffile_string(elf, &section.names, symbol.st_name, name, sizeof(name)) || !*name)
		return NULL;
	return demangle(name);
}

char *plt_name(struct plt *plt, struct elf_file *elf, struct symtab *symtab, uint64_t address)
{
	const Elf64_Shdr *section = stub_section(elf, address);
	const struct plt_slot *slot = NULL;
	autofree char *imported = NULL;
	const char *name;

	if (section && elf->header.e_machine == EM_X86_64)
		slot = find_slot(plt, elf, x86_slot(elf, section, address));
	if (section && elf->header.e_machine == EM_AARCH64)
		slot = find_slot(plt, elf, arm64_slot(elf, address));
	if (!slot)
		return NULL;
	if (slot->symbol)
		imported = imported_name(elf, slot->symbol);
	name = slot->symbol ? imported : symtab_lookup(symtab, slot->resolver);
	return name ? xasprintf("%s@plt", name) : NULL;
}

bool plt_holds(const struct elf_file *elf, uint64_t address)
{
	return stub_section(elf, address);
}

void plt_close(struct plt *plt)
{
	vec_free(&plt->slots);
}
