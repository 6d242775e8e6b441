/* From one row of DWARF call frame information to an unwind rule. */
#pragma once

#include <elfutils/libdw.h>

#include "abi/unwind.h"

/* False if `cfi`, which may be NULL, does not cover `address`. The rule holds up to `end`. */
bool cfi_rule_at(Dwarf_CFI *cfi, uint64_t address, struct unwind_rule *rule, uint64_t *end);
