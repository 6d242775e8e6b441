/* The one frame to name when a stack must fit in a sentence. */
#pragma once

#include "model/profile.h"

/*
 * The innermost function that has a name and is neither inlined nor of a language's runtime.
 * Failing that, the runtime's function that was called from outside. NULL if there is neither.
 */
const char *own_function(const struct stack *user);
