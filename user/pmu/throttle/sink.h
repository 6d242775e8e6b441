/* Where each throttle and unthrottle goes as it comes: to the output, or to the user's script. */
#pragma once

#include "pmu/throttle/collector.h"
#include "pmu/throttle/pairs.h"
#include "pmu/throttle/script.h"

/* Starts out zeroed. */
struct throttle_sink {
	const struct throttle_options *options;
	struct output *output;
	struct script script;
	bool has_header;
};

int sink_open(struct throttle_sink *sink, const struct throttle_options *options,
	      struct output *output);
int sink_write(struct throttle_sink *sink, const struct throttled_event *event,
	       const struct throttle_edge *edge);
int sink_flush(struct throttle_sink *sink);
/* Fills in the report and sees that its warnings are seen. After the last, the script has ended. */
int sink_report(struct throttle_sink *sink, const struct throttling *all, struct report *report);
void sink_close(struct throttle_sink *sink);
