#include "waits/stalls/account.h"

#include "base/util.h"

/* Of a long absence, only so many of the last periods are counted one by one. */
#define MOST_PERIODS 100000

static void book(struct past *past, struct site *site, struct actor *actor, uint32_t behind,
		 uint64_t since)
{
	past_book(past, &past->stall_ledger,
		  &(struct charge){ site, actor, ++past->serial, since, behind });
}

/* A walk of the thread's own track has the thread as the first hop, where it is the sleeper. */
static void book_own_walk(struct past *past, struct track *track, uint64_t from, uint64_t to)
{
	part_list walked;

	if (from >= to)
		return;
	walk_track(&past->walk, track, from, to);
	walked = past->walk.parts;
	past->walk.parts = (part_list){};
	vec_each(part, &walked) {
		struct site *site = actor_site(&past->cast, track->actor, STANCE_UNKNOWN);

		if (part->trail->hops && !part->trail->key.after_gap) {
			site = part->trail->key.site;
			part_drop_first_hop(part);
		}
		vec_push(&past->walk.parts, *part);
		book(past, site, track->actor, 0, 0);
	}
	vec_free(&walked);
}

/* The part from `from` to `to` of the period's blocked and runnable time. */
static void book_wait(struct past *past, const struct period *period, uint64_t from, uint64_t to,
		      uint64_t since)
{
	uint64_t blocked = MIN(MAX(period->blocked, from), to);
	uint64_t woken = MIN(MAX(period->woken, from), to);

	if (blocked < woken) {
		walk_blocked(&past->walk, period, blocked, woken);
		book(past, period->site, period->actor, period->behind, since);
	}
	if (woken < to) {
		walk_runnable(&past->walk, period, woken, to);
		book(past, runnable_site(&past->cast, period), period->actor, 0, 0);
	}
}

static void book_track(struct past *past, struct track *track, uint64_t from, uint64_t to)
{
	for (size_t count = 0; to > MAX(from, track->from) && count < MOST_PERIODS; count++) {
		const struct period *period;
		uint64_t start = MAX(track_find(track, to, &period), from);

		if (period && period->kind == PERIOD_WAIT) {
			book_wait(past, period, start, to, 0);
			to = MIN(MAX(period->blocked, start), to);
		}
		book_own_walk(past, track, start, to);
		to = start;
	}
	book_own_walk(past, track, from, to);
}

static void book_before_trace(struct past *past, const struct spell *spell)
{
	struct actor *actor = spell->thread->track->actor;
	const struct period period = { .root = cast_root(&past->cast, WAKER_NONE, CAUSE_BEFORE,
							 NULL) };

	walk_blocked(&past->walk, &period, spell->from, MIN(past->start, spell->to));
	book(past, spell->site ?: actor_site(&past->cast, actor, STANCE_QUEUED), actor, 0, 0);
}

void stall_account(struct past *past, const struct spell *spell, struct site *hung,
		   struct stall *stall)
{
	uint64_t from = spell->from, to = spell->to;

	if (spell->open) {
		struct period open = past_open_period(past, spell->open, spell->open_from);

		open.root = hung ?: open.root;
		book_wait(past, &open, MAX(from, open.blocked), to,
			  spell->open->unended ? open.blocked : 0);
		to = MIN(MAX(open.blocked, from), to);
	}
	if (from < MIN(past->start, to))
		book_before_trace(past, spell);
	book_track(past, spell->thread->track, MAX(from, past->start), to);
	stall->causes.all_ranked = true;
	ledger_close(&past->stall_ledger, &stall->causes, 0);
	causes_end_at(&stall->causes, spell->to);
	causes_rank(&stall->causes, spell->to - spell->from, 0);
}

void blame_for_wait(struct past *past, const struct wait_event *event)
{
	const struct period *period;

	track_find(event->thread->track, event->thread->track->end, &period);
	if (!period || period->kind != PERIOD_WAIT || period->blocked >= period->woken)
		return;
	walk_blocked(&past->walk, period, period->blocked, period->woken);
	past_blame(past);
	walk_reset(&past->walk);
}
