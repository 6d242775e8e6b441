/* Every distinct stack by its id: kept as addresses, and named when a report needs it. */
#pragma once

#include "stacks/runtimes/runtimes.h"

/* As ksyms_name_frame(). */
struct kernel_namer {
	const char *(*name)(void *context, uint64_t address, const char *inner);
	void *context;
};

struct stack_store {
	struct images *images;
	struct runtimes *runtimes; /* may be NULL */
	struct kernel_namer kernel;
	__u64 *boundaries;
	size_t limit;
	bool names_are_final; /* nothing will be forgotten any more, so what is named need not be
				 kept */
	bool places; /* give stacks their places, and so tell them apart by call site too */

	struct stored_stack *table;
	struct named_frame *frames;
	size_t count;
	size_t added; /* since the last report began; this is what `limit` bounds */
	uint64_t naming_epoch; /* that of the images, when the names here were given */
	uint64_t not_found;
	struct pool pool;
};

/* `boundaries` has BOUNDARY_SLOTS entries, and tells the BPF side where interrupts begin. */
struct stack_store store_new(struct images *images, struct kernel_namer kernel, __u64 *boundaries,
			     size_t limit);

void store_add_user(struct stack_store *store, uint64_t id, const struct frame *frames,
		    size_t depth, enum walk_end end);
/* For a stack that the loader walked. Returns its id, or STACK_LOST if the store is full. */
uint64_t store_add_resumed(struct stack_store *store, const struct frame *frames, size_t depth,
			   enum walk_end end);
void store_add_kernel(struct stack_store *store, uint64_t id, const __u64 *addresses, size_t depth);
/* Marks a stack as in use, as adding it does. False if it is unknown. */
bool store_keep(struct stack_store *store, uint64_t id);
/* Drops the stacks not marked since the last call, and frees all that was named. */
void store_forget_unused(struct stack_store *store);
void store_free(struct stack_store *store);

/* Takes the ids with a fixed meaning too. */
const struct stack *store_named(struct stack_store *store, uint64_t id);
/* How a user stack ended; WALK_COMPLETE for any other id. */
enum walk_end store_end(struct stack_store *store, uint64_t id);

/* What a kernel stack shows of an interrupt. */
struct interrupt_view {
	const struct stack *stack; /* up to the entry of the innermost interrupt or softirq */
	const char *hardirq; /* its name, if that is a hardware interrupt; else NULL */
};

struct interrupt_view store_interrupt(struct stack_store *store, uint64_t id);
