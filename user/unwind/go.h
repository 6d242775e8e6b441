/* Rules for Go, which keeps frame pointers, and tables of how large each frame is at each place. */
#pragma once

#include "abi/unwind.h"
#include "sym/objfile.h"

/* False if the tables do not cover `address`. The rule holds up to `end`. */
bool go_rule_at(struct objfile *file, uint64_t address, struct unwind_rule *rule, uint64_t *end);
