/* What the files for CPython share. */
#pragma once

#include "stacks/runtimes/runtime.h"

struct python {
	uint64_t loop_offset, loop_size; /* of _PyEval_EvalFrameDefault, in the file */
};

/* The members of python_runtime. */
enum recognition python_recognise(struct installation *found, const struct candidate *candidate);
uint32_t python_line_at(const struct installation *installation, const struct script_code *code,
			uint32_t position);
void python_arrange(struct arrangement *stack);
enum frame_wait python_judge(const struct arrangement *stack);
char *python_thread_name(const struct installation *installation, struct remote *remote,
			 uint64_t identity);
