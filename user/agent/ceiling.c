/*
 * The cost is a floor plus a multiple of the share, both unknown and changing, and the loader's
 * part comes in bursts. So the share moves by the ratio of allowance to cost, and an account of
 * past spending lets bursts pass while holding the average to the limit.
 */
#include "agent/ceiling.h"

#include <math.h>

/* In seconds' worth of the limit. */
#define MAX_SAVINGS 2.0
#define MAX_DEBT 1.0
#define SETTLE_WITHIN 2.0

#define AVERAGE_OVER 5.0
#define PAUSE_AFTER 1.0
#define BROKEN_AFTER 5.0
#define LEAST_OF_BOTH (LEAST_SHARE * LEAST_WATCHED)
#define STEEPEST_CUT (1.0 / 16)
#define STEEPEST_RISE 1.5

static double clamp(double value, double least, double most)
{
	return fmin(fmax(value, least), most);
}

struct ceiling ceiling_new(double limit)
{
	return (struct ceiling){
		.limit = limit, .share = 1, .watched = 1, .debt = -MAX_SAVINGS * limit
	};
}

void ceiling_update(struct ceiling *ceiling, double cost, double elapsed)
{
	double limit = ceiling->limit, allowance, step;
	bool over;

	ceiling->recent += (cost - ceiling->recent) * -expm1(-elapsed / AVERAGE_OVER);
	ceiling->debt = clamp(ceiling->debt + (cost - limit) * elapsed, -MAX_SAVINGS * limit,
			      MAX_DEBT * limit);
	allowance = limit - ceiling->debt / SETTLE_WITHIN;
	step = cost > 0 ? clamp(allowance / cost, STEEPEST_CUT, STEEPEST_RISE) : STEEPEST_RISE;
	/* Savings pay for a burst, but buy no higher share. */
	if (ceiling->debt < 0 && cost > limit)
		step = 1;
	else if (cost > 0)
		step = fmin(step, limit / cost);
	if (!ceiling->may_pause)
		ceiling->watched = 1;
	else if (ceiling->watched <= LEAST_WATCHED && (step < 1 || ceiling->share < LEAST_SHARE))
		ceiling->share = clamp(ceiling->share * step, LEAST_OF_BOTH, LEAST_SHARE);
	else if (ceiling->watched < 1 || (ceiling->pressed >= PAUSE_AFTER && step < 1))
		ceiling->watched = clamp(ceiling->watched * step, LEAST_WATCHED, 1);
	if (ceiling->watched == 1)
		ceiling->share = clamp(ceiling->share * step, LEAST_SHARE, 1);
	over = ceiling->share <= LEAST_SHARE && ceiling->recent > limit;
	ceiling->pressed = over ? ceiling->pressed + elapsed : 0;
	over &= !ceiling->may_pause || (ceiling->share <= LEAST_OF_BOTH && cost > limit);
	ceiling->helpless = over ? ceiling->helpless + elapsed : 0;
}

double ceiling_share_in_watch(const struct ceiling *ceiling)
{
	return ceiling->share / ceiling->watched;
}

bool ceiling_is_broken(const struct ceiling *ceiling)
{
	return ceiling->helpless >= BROKEN_AFTER;
}
