/* The one frame that says where a thread was, for views with no room for a stack. */
#pragma once

#include "model/profile.h"

/*
 * The innermost user frame that is not a known part of libc or of a language's runtime; failing
 * that the innermost user frame, or the kernel's outside the scheduler. NULL without any frame.
 */
const struct stack_frame *site_of(const struct party *party);

/* Whether it is a function of the program itself, and not of libc or of a runtime. */
bool is_own_function(const struct stack_frame *frame);

/* How many of its frames are calls in the program itself, with a name or without. */
size_t own_depth(const struct stack *user);

/*
 * For a sentence: the innermost function that has a name and is neither inlined nor of a runtime.
 * Failing that, the runtime's function that was called from outside. NULL if there is neither.
 */
const char *own_function(const struct stack *user);
