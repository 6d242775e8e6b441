/* The walks of bpf/runtimes/, run by the loader on a copied stack and the process's memory. */
#pragma once

#include "stacks/runtimes/runtimes.h"
#include "unwind/resume.h"

/* A thread at the moment of the copy. */
struct twin {
	struct runtimes *runtimes;
	struct stack_copy *copy;
	const struct resume_source *source;
	struct witness witness;
	uint64_t switches, space; /* as in struct copy_record */
	struct script_thread thread;
	__u64 comm[COMM_SIZE / 8];

	struct walker *walker; /* NULL until a runtime has been found */
	bool has_looked_for_jit;
	size_t published; /* how many runtimes there were at the last search */
};

/* As the member `script` of struct resume_source. */
bool twin_look_at_frame(struct twin *twin, struct unwind_cursor *cursor, struct frame *frame,
			struct unwind_rule *rule);
/* Adds the frames that a runtime keeps on its heap, if the thread has not run since the copy. */
void twin_append(struct twin *twin);
void twin_free(struct twin *twin);
