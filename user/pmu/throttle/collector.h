/* throttle: from the running kernel, or from a recording. */
#pragma once

#include "loader/meter.h"
#include "run/run.h"

struct throttle_options {
	const char *script; /* may be NULL */
	bool summary_only;
	struct meter *meter; /* may be NULL */
};

/* Free the result after the run. */
struct collector *throttle_collector(const struct throttle_options *options);

/* Returns an exit status, or an error that has been told. */
int throttle_read_file(const char *path, const struct throttle_options *options,
		       const struct run_options *run_options);
