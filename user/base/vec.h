/* A growable array: `VEC(struct row) rows = {};`, then vec_push(&rows, row). */
#pragma once

#include <stdlib.h>

#include "base/alloc.h"

#define VEC(type) \
	struct { \
		typeof(type) *at; \
		size_t len, cap; \
	}

#define vec_push(vec, ...) \
	do { \
		if ((vec)->len == (vec)->cap) { \
			(vec)->cap = (vec)->cap * 2 ?: 8; \
			(vec)->at = xreallocarray((vec)->at, (vec)->cap, sizeof(*(vec)->at)); \
		} \
		(vec)->at[(vec)->len] = (__VA_ARGS__); \
		(vec)->len++; \
	} while (0)

/* Adds an element that is not initialised, and gives its address. */
#define vec_grow(vec) \
	({ \
		if ((vec)->len == (vec)->cap) { \
			(vec)->cap = (vec)->cap * 2 ?: 8; \
			(vec)->at = xreallocarray((vec)->at, (vec)->cap, sizeof(*(vec)->at)); \
		} \
		&(vec)->at[(vec)->len++]; \
	})

/* Declares `item`, a pointer to each element in turn. */
#define vec_each(item, vec) \
	for (typeof(*(vec)->at) *(item) = (vec)->at; (item) && (item) < (vec)->at + (vec)->len; \
	     (item)++)

#define vec_sort(vec, order) \
	do { \
		if ((vec)->len > 1) \
			qsort((vec)->at, (vec)->len, sizeof(*(vec)->at), order); \
	} while (0)

#define vec_free(vec) \
	do { \
		free((vec)->at); \
		(vec)->at = NULL; \
		(vec)->len = (vec)->cap = 0; \
	} while (0)
