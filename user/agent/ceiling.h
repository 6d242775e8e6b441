/*
 * Holds the agent's cost under a ceiling. It first cuts the share of waits that get stacks, then
 * the part of the time that is watched at all, and last the share once more.
 */
#pragma once

#include <stdbool.h>

/* Here stacks cost little beside the totals, and any less would take them from calm threads. */
#define LEAST_SHARE (1.0 / 128)
/* A watch is then about 10 ms long. */
#define LEAST_WATCHED (1.0 / 64)

/* Costs are parts of all the machine's CPU time. Times are in seconds. */
struct ceiling {
	double limit;
	double share, watched;
	bool may_pause; /* set by the caller */
	double pressed; /* for how long the least share has been too much */
	double recent; /* the cost, averaged over the last few seconds */
	double debt; /* what was spent beyond the limit, or if negative saved up */
	double helpless; /* for how long there has been nothing left to cut */
};

struct ceiling ceiling_new(double limit);
/* Takes the cost of the last `elapsed` seconds, and adjusts the two. */
void ceiling_update(struct ceiling *ceiling, double cost, double elapsed);
/*
 * The share to apply. With pauses, as many stacks as without are taken in less time, since too few
 * could not tell the kinds of wait that only a user stack shows.
 */
double ceiling_share_in_watch(const struct ceiling *ceiling);
/* Whether what depends on neither has kept the cost over the limit. */
bool ceiling_is_broken(const struct ceiling *ceiling);
