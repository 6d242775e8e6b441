/* Chooses the share of waits that get stacks, so that the agent's cost stays under a ceiling. */
#pragma once

#include <stdbool.h>

/* Here stacks cost little beside the totals, and any less would take them from calm threads. */
#define LEAST_SHARE (1.0 / 128)

/* Costs are parts of all the machine's CPU time. Times are in seconds. */
struct ceiling {
	double limit;
	double share;
	double recent; /* the cost, averaged over the last few seconds */
	double debt; /* what was spent beyond the limit, or if negative saved up */
	double helpless; /* for how long even the least share has been too much */
};

struct ceiling ceiling_new(double limit);
/* Takes the cost of the last `elapsed` seconds, and adjusts the share. */
void ceiling_update(struct ceiling *ceiling, double cost, double elapsed);
/* Whether what does not depend on the share has kept the cost over the limit. */
bool ceiling_is_broken(const struct ceiling *ceiling);
