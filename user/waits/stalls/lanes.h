/* The timeline of a stall: what its thread did, and the threads that it waited for. */
#pragma once

#include "waits/stalls/finder.h"

/* The lanes borrow their names from the past, and start a little before the stall does. */
void stall_draw_lanes(struct past *past, const struct spell *spell, struct stall *stall);
