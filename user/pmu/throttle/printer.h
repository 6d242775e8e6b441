/* The sink of the throttle command: edges go to the output or the user's script, sums to a table.
 */
#pragma once

#include "pmu/throttle/collector.h"
#include "pmu/throttle/script.h"

struct throttle_options {
	const char *script; /* may be NULL */
	bool summary_only;
};

struct throttle_printer {
	struct throttle_sink sink;
	const struct throttle_options *options;
	struct output *output;
	struct script script;
	bool has_header;
};

/* `options` must outlive it. Once it has had the last summary, the script has ended. */
struct throttle_printer throttle_printer(const struct throttle_options *options);
/* Where there is no run to open the sink with. */
int throttle_printer_open(struct throttle_printer *self, struct output *output);
void throttle_printer_close(struct throttle_printer *self);
