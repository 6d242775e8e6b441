/*
 * The walk back through time. To explain a stretch in which a thread was blocked, it goes to the
 * track of the waker. There the waker was running, or waiting for a CPU, or itself blocked, and
 * that is explained in the same way. Every nanosecond lands in exactly one part.
 */
#pragma once

#include "waits/causes/track.h"

/* Each function adds to `parts`. They change no track. */
struct walk {
	struct cast *cast;
	part_list parts;
	uint64_t estimated_ns; /* divided in the proportions of a whole block */
	unsigned int depth;
};

static inline void walk_reset(struct walk *walk)
{
	walk->parts.len = walk->estimated_ns = 0;
}

/* Explain the given time within a period's blocked or runnable stretch, without a hop for its
 * thread. */
void walk_blocked(struct walk *walk, const struct period *period, uint64_t from, uint64_t to);
void walk_runnable(struct walk *walk, const struct period *period, uint64_t from, uint64_t to);

/* The site of the period's thread while it is runnable. */
struct site *runnable_site(struct cast *cast, const struct period *period);
/* Puts that thread before the parts from index `first` on. */
void walk_prefix(struct walk *walk, size_t first, struct site *site, struct actor *actor);

/* Explains the given time within a period that began at `start`, for whoever waited on its track.
 */
void walk_period(struct walk *walk, const struct period *period, uint64_t start, uint64_t from,
		 uint64_t to);
