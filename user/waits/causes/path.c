#include "waits/causes/path.h"

#include "base/util.h"

struct vote {
	const char *function;
	size_t samples;
};

/* Steps are found from the last to the first, and each grows backwards while it can. */
struct finder {
	struct causes *causes;
	struct path_step step;
	const struct actor *actor;
	VEC(struct vote) votes;
};

static void finish_step(struct finder *finder)
{
	size_t most = 0;

	vec_each(vote, &finder->votes) {
		if (vote->samples > most) {
			most = vote->samples;
			finder->step.function = vote->function;
		}
	}
	finder->votes.len = 0;
	if (finder->step.duration_ns)
		causes_add_step(finder->causes, &finder->step);
}

static void add_time(struct finder *finder, const struct actor *actor, enum step_state state,
		     const char *function, uint64_t from, uint64_t to)
{
	struct path_step *step = &finder->step;

	if (from >= to)
		return;
	if (actor != finder->actor || state != step->state || function != step->function) {
		finish_step(finder);
		finder->actor = actor;
		// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every track has an actor
		*step = (struct path_step){ .pid = actor->key.pid,
					    .comm = actor->key.comm,
					    .title = actor->title,
					    .state = state,
					    .function = function };
	}
	step->start_ns = from;
	step->duration_ns += to - from;
}

static void add_vote(struct finder *finder, const char *function)
{
	vec_each(vote, &finder->votes) {
		if (vote->function == function) {
			vote->samples++;
			return;
		}
	}
	vec_push(&finder->votes, (struct vote){ function, 1 });
}

/* Where the path has got to. */
struct position {
	const struct track *track;
	uint64_t time;
};

/* A wait for anybody outside the command is the command's own, and the report's rows explain it. */
static bool leads_to_waker(const struct period *period)
{
	return period->waker && period->waker->traced && period->blocked < period->woken;
}

static struct position cross_period(struct finder *finder, struct position at,
				    const struct period *period, uint64_t from)
{
	uint64_t blocked = MIN(MAX(period->blocked, from), at.time);
	uint64_t woken = MIN(MAX(period->woken, from), at.time);

	add_time(finder, period->actor, STEP_RUNNABLE, NULL, woken, at.time);
	if (leads_to_waker(period) && blocked < woken && period->woken <= at.time)
		return (struct position){ period->waker, woken };
	if (blocked < woken)
		add_time(finder, period->actor, STEP_BLOCKED, period->site->function, blocked,
			 woken);
	add_time(finder, period->actor, period->run_unknown ? STEP_UNKNOWN : STEP_RUNNING, NULL,
		 from, blocked);
	if (period->kind == PERIOD_SAMPLE && at.time == period->end && !period->run_unknown)
		add_vote(finder, period->site->detail);
	return (struct position){ at.track, from };
}

static struct position step_back(struct finder *finder, struct position at, uint64_t began)
{
	const struct track *track = at.track;
	const struct period *period;
	uint64_t from;

	if (at.time <= track->from && track->before)
		return (struct position){ track->before, at.time };
	from = at.time <= track->from ? began : MAX(track_find(track, at.time, &period), began);
	if (at.time > track->from && period)
		return cross_period(finder, at, period, from);
	add_time(finder, track->actor, at.time > track->end ? STEP_RUNNING : STEP_UNKNOWN, NULL,
		 from, at.time);
	return (struct position){ track, from };
}

void path_find(struct past *past, struct causes *causes)
{
	const struct thread *leader = past_find(past, past->command.pid);
	uint64_t began = past->command.began ?: past->start;
	struct finder finder = { .causes = causes };
	struct position at = { past->command.last, 0 };
	size_t jumps = 0;

	if (leader && !leader->track->ended)
		at = (struct position){ leader->track, past->end };
	else if (at.track)
		at.time = at.track->end;
	causes->has_path = true;
	while (at.track && at.time > began) {
		struct position next = step_back(&finder, at, began);

		/* Only records that disagree can have two threads wake each other at one moment. */
		jumps = next.time < at.time ? 0 : jumps + 1;
		if (jumps > HASH_COUNT(past->threads)) {
			add_time(&finder, at.track->actor, STEP_UNKNOWN, NULL, began, at.time);
			break;
		}
		at = next;
	}
	finish_step(&finder);
	vec_free(&finder.votes);
}
