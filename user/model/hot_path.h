/* Where a thread computed, in a word or two, from the stacks of its samples. */
#pragma once

#include "model/causes.h"

/* Functions of the program itself. Each may be NULL. */
struct hot_path {
	const char *shared; /* the innermost one that nearly all of the time was spent under */
	/* That and the one under it with the most time; or, if that is the same, its caller and it.
	 */
	const char *outer, *inner;
};

/* For a story whose root is computing. */
struct hot_path story_hot_path(const struct story *story);
