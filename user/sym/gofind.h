/* Finding the tables of Go's runtime in a file, with or without section headers. */
#pragma once

#include "sym/elffile.h"

#define GO_1_18 0xfffffff0U
#define GO_1_20 0xfffffff1U /* and every release since */

/* runtime.pcHeader. The last five are offsets from it. */
struct go_header {
	uint32_t magic;
	uint8_t zeros[2], instruction_size, pointer_size;
	uint64_t function_count, file_count, text;
	uint64_t names, unit_files, file_names, programs, functions;
};

struct go_tables {
	struct go_header header;
	struct extent pclntab; /* may run on past its end */
	uint64_t text; /* what function addresses are counted from */
	uint64_t funcdata; /* what inline trees are counted from; 0 if unknown */
};

bool go_find_tables(struct elf_file *elf, struct go_tables *tables);
