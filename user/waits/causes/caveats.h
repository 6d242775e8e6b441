/* What a reader of ranked causes should know: what is missing from them, and how much that matters.
 */
#pragma once

#include "model/report.h"

/* For a report that has its causes. The kernel has summed `waits` for it. */
void add_caveats(struct report *report, uint64_t waits);
