/* throttle -i: throttling in a perf.data. */
#pragma once

#include "pmu/throttle/printer.h"

/* Returns an exit status, or an error that has been told. */
int throttle_read_file(const char *path, const struct throttle_options *options,
		       const struct run_options *run_options);
