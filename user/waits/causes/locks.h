/*
 * Who held a lock while others waited for it. A waiter's own waker only held it last. But each
 * release wakes somebody, so the time between two releases belongs to the thread that made the
 * second. All who wait for the lock share one track of these tenures.
 */
#pragma once

#include "waits/causes/past.h"

/* Lets the lock's track explain the period, as far as it can. The wait began at `since`. */
void locks_explain(struct past *past, const struct wait_event *event, struct period *period,
		   uint64_t since);

void turn_mark(const struct turn *turn);
/* Forgets the locks that have not been waited for since the last call, and marks the rest. */
void locks_sweep(struct past *past);
void locks_free(struct past *past);
