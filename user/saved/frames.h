/* Frames from their text: the reverse of out/frames.h, and the only place that parses it. */
#pragma once

#include "model/stack.h"

/* Any text is a frame, and that frame has the same text. */
const struct stack_frame *frame_parse(struct pool *pool, const char *text, bool kernel);
/* The texts come leaf first. */
const struct stack *stack_parse(struct pool *pool, const char *const *texts, size_t depth,
				bool kernel);
