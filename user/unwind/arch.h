/* What making rules needs to know of the architecture. arch/NAME/cfi.c has the answers. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "abi/unwind.h"

/* The REGISTER_* number of a DWARF register; negative if it is none that a cursor has. */
int arch_register_number(uint64_t dwarf_register);

extern const int arch_dwarf_fp, arch_dwarf_aux;

/* Code whose rule is known, although it has no CFI or its instructions do not tell. */
struct code_pattern {
	const char *bytes;
	size_t size;
	size_t before, after; /* how far its rule reaches on either side */
	struct unwind_rule rule;
	bool starts_gap; /* only right where the CFI ends */
};

/* Both end with one of size 0. The second lists how the functions at a fiber's base begin. */
extern const struct code_pattern arch_code_patterns[], arch_fiber_bases[];

/* The first of arch_code_patterns that `code` starts with, or NULL. */
static inline const struct code_pattern *pattern_at(const uint8_t *code, size_t size,
						    bool starts_gap)
{
	for (const struct code_pattern *pattern = arch_code_patterns; pattern->size; pattern++)
		if (pattern->size <= size && (starts_gap || !pattern->starts_gap) &&
		    *code == (uint8_t)*pattern->bytes &&
		    memcmp(code, pattern->bytes, pattern->size) == 0)
			return pattern;
	return NULL;
}
