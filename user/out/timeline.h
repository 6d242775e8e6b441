/*
 * Events as they come, for --format perfetto. `output->timeline` is NULL in any other format, and
 * then none of this may be called. Each report adds its losses. Times are CLOCK_MONOTONIC.
 */
#pragma once

#include <stdio.h>

#include "model/report.h"

struct output;
struct timeline;

struct timeline *timeline_new(FILE *out);
/* From now on, each event is dropped whole unless output_admits_event() lets it in. */
void timeline_heed_backlog(struct timeline *timeline, struct output *output);
void timeline_free(struct timeline *timeline);

/*
 * Blocked from `began_ns` to `woken_ns`, then runnable until `ended_ns`, with an arrow from the
 * waker. A preempted thread is woken as it begins, and one that is still blocked as it ends.
 * Each thread's waits come in order. Stacks must stay valid while waits are being added.
 */
void timeline_add_wait(struct timeline *timeline, const struct wait_identity *who,
		       uint64_t began_ns, uint64_t woken_ns, uint64_t ended_ns);

/* A stretch on a CPU, in order with the thread's waits. Its stacks are not read. */
void timeline_add_run(struct timeline *timeline, const struct party *thread, uint64_t began_ns,
		      uint64_t ended_ns);

/* Work on a CPU. Slices may overlap, and take the fewest rows if they come in order of end. */
struct cpu_slice {
	unsigned int cpu;
	const char *track, *name;
	uint64_t start_ns, end_ns;
	const json_t *details; /* an object, shown as the slice's arguments; may be NULL */
};

void timeline_add_slice(struct timeline *timeline, const struct cpu_slice *slice);

struct named_slice {
	const char *name;
	uint64_t start_ns, end_ns;
	const json_t *details; /* as in struct cpu_slice */
};

/* On a track with this name, in as many rows as it takes. */
void timeline_add_named(struct timeline *timeline, const char *track,
			const struct named_slice *slice);
/* A thread's come in the order of their starts. What an earlier one covers is left out. */
void timeline_add_to_thread(struct timeline *timeline, const struct party *thread,
			    const struct named_slice *slice);

void timeline_add_report(struct timeline *timeline, const struct report *report);
/* Once, after the last thread's slice. The last report does so by itself. */
void timeline_name_processes(struct timeline *timeline);
