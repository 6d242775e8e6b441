/* The unwind rules for a stretch of a file's code, from whatever that file offers. */
#pragma once

#include "abi/unwind.h"
#include "base/vec.h"
#include "sym/objfile.h"

/* Holds from its file offset to that of the next. */
struct span {
	uint64_t offset;
	struct unwind_rule rule;
};

typedef VEC(struct span) span_list;

/* Covers all of [from, to), in order; the first span starts at `from`. `file` may be NULL. */
span_list spans_of(struct objfile *file, uint64_t from, uint64_t to);
