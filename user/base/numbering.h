/* Numbers for distinct keys, in the order of their first appearance: what file formats refer by. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Starts out zeroed. */
struct numbering {
	struct numbered *items;
	size_t count;
};

/* From 1 up. Keys are copied, and compared bytewise. `fresh` tells whether this one is new. */
size_t number_of(struct numbering *numbering, const void *key, size_t size, bool *fresh);
void numbering_free(struct numbering *numbering);
