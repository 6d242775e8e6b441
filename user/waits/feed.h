/* Brings waits from the ring buffer and the maps into rows, each into the report that it is of. */
#pragma once

#include "out/timeline.h"
#include "stacks/stacks.h"
#include "waits/names.h"

/* Starts out zeroed but for the members above the gap. */
struct wait_feed {
	struct copies *copies;
	struct wait_namer *namer;
	struct timeline *timeline; /* may be NULL */
	const struct bpf_map *totals, *set_aside;
	bool chained, hide_sleepers;
	const struct report *report; /* while it is being collected */

	struct wait_rows rows;
	VEC(struct wait_total) late; /* what came meanwhile, and belongs to the next */
	uint64_t rows_drained;
	struct wait_sums idle_kernel_threads, slept_throughout;
};

void wait_feed_receive(struct wait_feed *feed, const struct wait_record *record);
/* Takes all from one half of the maps, which the hooks have left. */
int wait_feed_drain(struct wait_feed *feed, uint64_t epoch);
/* Empties the rows, and adds what came too late for the last report. */
void wait_feed_restart(struct wait_feed *feed);
/* Tells how much idle time was left out since the last call. */
void wait_feed_report_hidden(struct wait_feed *feed, struct report *report);
void wait_feed_free(struct wait_feed *feed);
