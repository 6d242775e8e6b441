/* doctor -p: traces one process for a moment, and says what can be read of its runtime. */
#pragma once

#include "run/options.h"

/* Adds a row for each runtime that the process has, or one row that says it has none. */
int doctor_process(const struct run_options *options, uint32_t pid, struct table *table,
		   struct report *report);
