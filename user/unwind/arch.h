/* What making rules needs to know of the architecture. arch/NAME/cfi.c has the answers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "abi/unwind.h"

/* The REGISTER_* number of a DWARF register; negative if it is none that a cursor has. */
int arch_register_number(uint64_t dwarf_register);

extern const int arch_dwarf_fp, arch_dwarf_aux;

/* The rule at a function's first instruction. */
extern const struct unwind_rule arch_entry_rule;

/* Code that is known to come without CFI. */
struct code_pattern {
	const char *bytes;
	size_t size;
	size_t before, after; /* how far its rule reaches on either side */
	enum rule_kind kind; /* RULE_LEAF stands for the entry rule */
	bool starts_gap; /* only right where the CFI ends */
};

/* Ends with one of size 0. */
extern const struct code_pattern arch_code_patterns[];
