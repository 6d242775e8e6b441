/* One copy of each distinct string or array, so that equal ones compare equal as pointers. */
#pragma once

#include <stddef.h>

/* Starts out zeroed. What it hands out lives until pool_free(). */
struct pool {
	struct pool_item *items;
	size_t bytes; /* that they take */
};

/* The copy is aligned for any pointer or integer, and is followed by a NUL. */
const void *intern_bytes(struct pool *pool, const void *data, size_t size);
const char *intern(struct pool *pool, const char *text);
/* For fixed-size fields that may lack their NUL. */
const char *intern_field(struct pool *pool, const char *text, size_t max);
void pool_free(struct pool *pool);
