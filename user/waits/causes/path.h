/*
 * The critical path of a command. From its exit, it goes back along whichever of its threads made
 * the last move: from a thread to the one that woke it, and from a new thread to its creator.
 * Unlike the walk that explains a wait it never returns, since nothing waited for what the woken
 * thread had done earlier.
 */
#pragma once

#include "waits/causes/past.h"

/* After the last report. Adds the steps, and none if nothing is known of the command. */
void path_find(struct past *past, struct causes *causes);
