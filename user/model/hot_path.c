#include "model/hot_path.h"

#include "base/util.h"
#include "model/site.h"

/* Nearly all of the time leaves out at most one part in so many. */
#define LEFT_OUT_PART 5
#define MOST_WEIGHED 256

static const struct stack *stack_of(const struct cause *cause)
{
	return last_standpoint(&cause->key)->user;
}

static bool passes_through(const struct cause *cause, const char *function)
{
	const struct stack *stack = stack_of(cause);

	for (size_t i = 0; i < stack->depth; i++)
		if (streq(stack->frames[i]->name, function))
			return true;
	return false;
}

/* The time under `function`, or with `itself` only that in which it was the innermost. */
static uint64_t time_of(const struct story *story, const char *function, bool itself)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < MIN(story->causes.len, MOST_WEIGHED); i++) {
		const struct cause *cause = story->causes.at[i];
		const char *place = last_standpoint(&cause->key)->place;

		if (place && (!function ||
			      (itself ? streq(place, function) : passes_through(cause, function))))
			ns += cause->times.ns;
	}
	return ns;
}

/* Of the causes with the function that has the most time of its own, the largest. */
static const struct cause *hottest_of(const struct story *story)
{
	const struct cause *hottest = NULL;
	uint64_t most_ns = 0;

	for (size_t i = 0; i < MIN(story->causes.len, MOST_WEIGHED); i++) {
		const char *place = last_standpoint(&story->causes.at[i]->key)->place;
		uint64_t ns = place ? time_of(story, place, true) : 0;

		if (ns > most_ns) {
			most_ns = ns;
			hottest = story->causes.at[i];
		}
	}
	return hottest;
}

struct hot_path story_hot_path(const struct story *story)
{
	const struct cause *hottest = hottest_of(story);
	uint64_t all_ns = time_of(story, NULL, false);
	struct hot_path path = {};
	const struct stack *stack;
	bool reached = false;
	const char *place;

	if (!hottest)
		return path;
	stack = stack_of(hottest);
	place = last_standpoint(&hottest->key)->place;
	for (size_t i = 0; i < stack->depth && !path.outer; i++) {
		const char *name = stack->frames[i]->name;

		reached |= streq(name, place);
		if (!reached || !is_own_function(stack->frames[i]) ||
		    time_of(story, name, false) < all_ns - all_ns / LEFT_OUT_PART)
			continue;
		path.shared = path.shared ?: name;
		path.outer = streq(name, place) ? NULL : name;
	}
	if (!path.outer)
		return (struct hot_path){ path.shared ?: place, place, NULL };
	path.inner = place;
	return path;
}
