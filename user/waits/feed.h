/* Brings waits from the ring buffer and the maps into rows, each into the report that it is of. */
#pragma once

#include "out/timeline.h"
#include "stacks/stacks.h"
#include "waits/names.h"

struct wait_feed {
	struct copies *copies;
	struct wait_namer *namer;
	struct timeline *timeline; /* may be NULL */
	bool hide_sleepers;
	bool whole_lengths; /* as in struct waits_config */
	const struct report *report; /* while it is being collected */

	struct wait_rows rows;
	VEC(struct wait_total) late; /* what came meanwhile, and belongs to the next */
	struct wait_sums idle_kernel_threads, slept_throughout;
};

/* With `hide_sleepers`, threads that sleep throughout a report are only summed. */
struct wait_feed wait_feed_new(struct copies *copies, struct wait_namer *namer,
			       struct timeline *timeline, bool hide_sleepers);

/* One wait from the ring buffer. */
void wait_feed_receive(struct wait_feed *feed, const struct wait_record *record);
/* A row of the kernel's sums. */
void wait_feed_add(struct wait_feed *feed, const struct wait_total *total);
/* Empties the rows, and adds what came too late for the last report. */
void wait_feed_restart(struct wait_feed *feed);
/* Tells how much idle time was left out since the last call. */
void wait_feed_report_hidden(struct wait_feed *feed, struct report *report);
void wait_feed_free(struct wait_feed *feed);
