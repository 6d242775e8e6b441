/*
 * The walk back through time. To explain a stretch in which a thread was blocked, it goes to the
 * track of the waker. There the waker was running, or waiting for a CPU, or itself blocked, and
 * that is explained in the same way. Every nanosecond lands in exactly one part.
 */
#pragma once

#include "waits/causes/track.h"

/* Each function adds to `parts`. They change nothing in a track but the summaries of its blocks. */
struct walk {
	struct cast *cast;
	struct tracks *tracks;
	part_list parts;
	uint64_t estimated_ns; /* divided in the proportions of a whole block */
	unsigned int depth;
	bool expects_long_waits; /* so summaries are likely to be needed */
};

static inline void walk_reset(struct walk *walk)
{
	walk->parts.len = walk->estimated_ns = 0;
}

/* Explains a stretch of a track. That of a thread has the thread as the first hop of each part. */
void walk_track(struct walk *walk, struct track *track, uint64_t from, uint64_t to);
/* Explain the given time within a period's blocked or runnable stretch, without a hop for its
 * thread. */
void walk_blocked(struct walk *walk, const struct period *period, uint64_t from, uint64_t to);
void walk_runnable(struct walk *walk, const struct period *period, uint64_t from, uint64_t to);

/* The site of the period's thread while it is runnable. */
struct site *runnable_site(struct cast *cast, const struct period *period);

/* As track_file(). A busy track gets its summaries at once, while the CPU still has it cached. */
void walk_file(struct walk *walk, struct track *track, const struct period *period);
/*
 * Gives a summary to each block that may come to lose its contents, and empties those that end by
 * `horizon`, which no walk will reach. Call it before tracks_coarsen(), while the periods of all
 * wakers are still there.
 */
void walk_summarise(struct walk *walk, uint64_t horizon);
