/* Divides the time of one stall among its causes. */
#pragma once

#include "waits/stalls/finder.h"

/*
 * Fills in the stall's causes, which add up to its length. It uses the past's ledger, which must be
 * empty. `hung` is the root for a wait that goes on and whose holder is known; else NULL.
 */
void stall_account(struct past *past, const struct spell *spell, struct site *hung,
		   struct stall *stall);

/* Has the processes behind a wait blamed, so that they have stacks when they cause a stall. */
void blame_for_wait(struct past *past, const struct wait_event *event);
