/* What lib/target.h remembers of a thread. */
#pragma once

#include "lib/base.h"

struct target_mark {
	bool listed; /* by its own id or an ancestor's */
	bool whole_process; /* so its new threads are too, even with --no-inherit */
	bool awaits_exec;
	bool of_named; /* descends from a thread that --comm matched */
};
