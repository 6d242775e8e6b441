/*
 * Go's parked goroutines. They wait without a context switch, so no hook sees them, and the loader
 * looks at the runtime's list of them instead. Go's frames are native ones.
 */
#pragma once

#include "stacks/runtimes/runtime.h"

struct go {
	uint64_t text, text_size, text_offset; /* the code, by its address in the file */
	uint64_t data, data_size; /* where the variables are */
	uint64_t all_goroutines; /* the variable runtime.allgs; 0 until it has been found */
	unsigned int searches;
	uint16_t frame_pointer, status, id; /* in runtime.g */
};

/* A process that runs the installation's file. */
struct go_process {
	struct installation *installation;
	struct witness witness;
	uint64_t start_code;
	uint64_t next; /* the index in its list at which the next look begins */
};

struct goroutine_sink {
	/* One parked goroutine, which stands for `weight` of them. */
	void (*parked)(void *context, const struct frame *frames, size_t depth, enum walk_end end,
		       double weight);
	void *context;
};

/* Looks at about `most` of the process's goroutines. False if their list cannot be found. */
bool go_look(struct go_process *process, struct remote *remote, size_t most,
	     const struct goroutine_sink *sink);
/* What a goroutine with this stack is parked for; WAITS_UNSAID for one of the runtime's own. */
enum frame_wait go_reason(const struct stack *stack);
