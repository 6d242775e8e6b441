/* Finding a file's call frame information, and handing it to libdw. */
#pragma once

#include <elfutils/libdw.h>

#include "sym/view.h"

/* Starts out zeroed. */
struct cfi {
	bool tried;
	struct view view;
	Dwarf *dwarf; /* only for .debug_frame */
	Dwarf_CFI *table;
	bool indexed;
	unsigned int uses;
};

/* Each loads the table on first use. NULL where the file has none. */
Dwarf_CFI *cfi_eh_frame(struct cfi *cfi, struct elf_file *elf);
Dwarf_CFI *cfi_debug_frame(struct cfi *cfi, struct elf_file *elf);
void cfi_close(struct cfi *cfi);

/* Where .eh_frame_hdr and .eh_frame are, even without section headers. A size of 0 if absent. */
struct extent cfi_index_extent(const struct elf_file *elf);
struct extent cfi_frames_extent(struct elf_file *elf);

/* Where the first function after `address` starts, by .eh_frame_hdr; UINT64_MAX if unknown. */
uint64_t cfi_next_function(struct elf_file *elf, uint64_t address);
