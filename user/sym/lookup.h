/* A call of objfile_symbolize(), as it is passed to each source of names. */
#pragma once

#include "sym/objfile.h"

struct lookup {
	uint64_t address;
	bool lines;
	struct pool *pool;
	struct symbol *symbols;
	size_t max; /* at least 1 */
};

/* Adds the caller of the `count` functions so far. Once full, it takes the place of the last. */
static inline size_t lookup_add(const struct lookup *lookup, size_t count, struct symbol symbol)
{
	count = count < lookup->max ? count + 1 : count;
	lookup->symbols[count - 1] = symbol;
	return count;
}
