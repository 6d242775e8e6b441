/* Finishes, from a copy of the stack, a walk that the kernel could not. */
#pragma once

#include <stdint.h>

#include "abi/unwind.h"
#include "base/vec.h"

struct stack_piece {
	uint64_t address, size;
	uint8_t *bytes;
};

/* It owns its pieces' bytes. */
struct stack_copy {
	struct unwind_cursor cursor;
	VEC(struct frame) frames; /* those already walked */
	VEC(struct mapping) mappings; /* by address */
	VEC(struct stack_piece) pieces;
};

struct resume_source {
	/* The rule at `offset` of the mapping's image. */
	struct unwind_rule (*rule)(void *context, const struct mapping *mapping, uint64_t offset);
	/* Adds a piece that holds `address` to the copy, if it can. May be NULL. */
	void (*fetch)(void *context, struct stack_copy *copy, uint64_t address);
	void *context;
	/* Reads code, within one page of the mapping. May fail, and may be NULL. */
	bool (*code)(void *context, const struct mapping *mapping, uint64_t address, void *to,
		     size_t size);
	/* Returns true, having changed the frame and its rule, for a runtime's. May be NULL. */
	bool (*script)(void *context, struct unwind_cursor *cursor, struct frame *frame,
		       struct unwind_rule *rule);
};

void stack_copy_add(struct stack_copy *copy, uint64_t address, const void *bytes, size_t size);
void stack_copy_free(struct stack_copy *copy);
/* Fetches what the copy lacks, if the source can. */
bool stack_copy_word(struct stack_copy *copy, const struct resume_source *source, uint64_t address,
		     __u64 *word);

/* Appends the remaining frames to the copy's. */
enum walk_end resume_walk(struct stack_copy *copy, const struct resume_source *source);
