/* Kernel symbols from text in the form of /proc/kallsyms. */
#pragma once

#include "base/util.h"
#include "base/vec.h"

/* Starts out zeroed. */
struct kallsyms {
	VEC(struct kallsym) symbols;
	VEC(char) names;
};

/* Silent. -ENODATA if it holds no addresses, as when the kernel hides them. */
int kallsyms_load(struct kallsyms *kallsyms, const char *path);
void kallsyms_free(struct kallsyms *kallsyms);

/* The function at `address`, or NULL. */
const char *kallsyms_name(const struct kallsyms *kallsyms, uint64_t address);
/* 0 without one of that name. */
uint64_t kallsyms_address(const struct kallsyms *kallsyms, const char *name);
