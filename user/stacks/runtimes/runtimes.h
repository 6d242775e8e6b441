/* The language runtimes that stacks pass through, and the functions that were met in them. */
#pragma once

#include "stacks/runtimes/runtime.h"

#define TWIN_MEMOS 4096

/* The BPF side's tables. */
struct runtime_maps {
	struct runtime_table *table;
	struct thread_name *thread_names;
	/* Has walks take a fresh look at the files that they pass through. */
	void (*changed)(void *context);
	void (*set_resident)(void *context, uint64_t anonymous_image,
			     const struct resident *resident);
	void *context;
};

/* What was found, for as long as the run lasts. */
struct runtime_finding {
	const struct runtime *runtime;
	const char *version, *path;
	bool is_read;
};

struct runtimes {
	struct images *images;
	struct runtime_maps maps;
	struct remote remote;
	struct installation *installations;
	uint32_t published, sampled; /* the latter have no walk, and no kind in their layout */
	struct script_code *codes;
	VEC(struct runtime_finding) findings;
	struct pool pool;
	uint64_t without_slot;
	struct {
		uint64_t key, id;
	} memos[TWIN_MEMOS];
};

/* All that take `runtimes` as NULL then do nothing. That stands for --runtimes none. */
struct runtimes *runtimes_new(struct images *images, struct peeker peeker,
			      struct runtime_maps maps);
void runtimes_free(struct runtimes *runtimes);

/* In recognise.c. */

/* Looks for a runtime in the mapping's file, unless that has been done. Takes NULL. */
void runtimes_meet(struct runtimes *runtimes, const struct mapping *mapping,
		   struct witness witness);
/* Whether the name of the mapping's file is one that a runtime usually has. Takes NULL. */
bool runtimes_suspect(const struct runtimes *runtimes, const struct mapping *mapping);
/* NULL unless the image holds a runtime that can be read. */
struct installation *runtimes_at(const struct runtimes *runtimes, uint64_t image);
/* After images_forget_unused(). Takes NULL. */
void runtimes_forget_files(struct runtimes *runtimes);
/* Adds the member "runtimes", and the losses. Takes NULL. */
void runtimes_report(struct runtimes *runtimes, struct report *report);

/* In codes.c. */

/* `size` is that of the record as it was sent. The remote has been told whom to read. */
void runtimes_add_code(struct runtimes *runtimes, const struct script_code_record *record,
		       size_t size);
/* Takes a RECORD_SCRIPT_CODE or a RECORD_SCRIPT_THREAD. */
void runtimes_receive(struct runtimes *runtimes, const void *record, size_t size);
void runtimes_name_thread(struct runtimes *runtimes, const struct script_thread_record *record);
/* Marks a code as in use, and says whether it has names. */
bool runtimes_hold(struct runtimes *runtimes, uint64_t id);
/* Drops the codes that were neither announced nor held since the last call. Takes NULL. */
void runtimes_forget_codes(struct runtimes *runtimes);

/* In naming.c. */

/* The runtime that a stack passes through, or NULL. Takes NULL. */
const struct installation *runtimes_in_stack(const struct runtimes *runtimes,
					     const struct frame *frames, size_t depth);
/* The functions of a script frame. A code that could not be read is a gap. */
const struct stack *runtimes_name_frame(struct runtimes *runtimes, struct frame frame,
					struct pool *pool);
/* Fills in the arrangement's results. */
void runtimes_arrange(struct arrangement *stack);
