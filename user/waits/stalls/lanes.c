#include "waits/stalls/lanes.h"

#include "base/util.h"

#define MOST_LANES 8
#define MOST_CANDIDATES 64
#define MOST_PERIODS 20000
/* Segments are merged until they are one part in so many of the stall. */
#define GRAINS 50
/* The lanes begin so much earlier. */
#define LEAD_PART 10

struct suspect {
	const struct track *track;
	uint64_t ns;
};

/* Finds the threads on the path, by the time that they were on it. */
struct search {
	VEC(struct suspect) suspects;
	size_t periods_left;
};

static void suspect(struct search *search, const struct track *track, uint64_t ns)
{
	vec_each(known, &search->suspects) {
		if (known->track == track) {
			known->ns += ns;
			return;
		}
	}
	if (search->suspects.len < MOST_CANDIDATES)
		vec_push(&search->suspects, (struct suspect){ track, ns });
}

static void search_track(struct search *search, const struct track *track, uint64_t from,
			 uint64_t to, int hops);

/* As walk_blocked() does. */
static void search_blocked(struct search *search, const struct period *period, uint64_t from,
			   uint64_t to, int hops)
{
	if (period->first && from < period->first->end) {
		search_track(search, period->first, from, MIN(to, period->first->end), hops);
		from = period->first->end;
	}
	if (!period->root)
		search_track(search, period->waker, from, to, hops);
}

static void search_track(struct search *search, const struct track *track, uint64_t from,
			 uint64_t to, int hops)
{
	if (!track || from >= to || hops > MAX_CAUSE_HOPS || !search->periods_left)
		return;
	search->periods_left--;
	if (track->actor)
		suspect(search, track, to - from);
	while (to > MAX(from, track->from) && search->periods_left) {
		const struct period *period;
		uint64_t start = MAX(track_find(track, to, &period), from);

		search->periods_left--;
		if (period && period->kind == PERIOD_TENURE)
			search_track(search, period->waker, start, to, hops);
		else if (period && period->kind == PERIOD_WAIT)
			search_blocked(search, period, MAX(start, period->blocked),
				       MIN(to, period->woken), hops + 1);
		to = start;
	}
	search_track(search, track->before, from, MIN(to, track->from), hops + !!track->actor);
}

static int longest_first(const void *a, const void *b)
{
	return compare(((const struct suspect *)b)->ns, ((const struct suspect *)a)->ns);
}

/* Segments come from the last to the first, and each grows backwards while it can. */
struct painter {
	struct lane lane;
	struct segment segment;
	uint64_t lead_ns; /* of what stands for the segment, over all else in it */
	uint64_t grain_ns;
};

static void finish_segment(struct painter *painter)
{
	if (painter->segment.duration_ns)
		vec_push(&painter->lane.segments, painter->segment);
	painter->segment = (struct segment){};
	painter->lead_ns = 0;
}

/* Running time has a stack only where a sample ends it, and that stands for the time nearby. */
static bool looks_alike(const struct segment *a, const struct segment *b)
{
	return a->state == b->state &&
	       (a->state == STEP_RUNNING ? !a->user || !b->user || a->function == b->function :
					   a->user == b->user && a->object == b->object);
}

static void paint(struct painter *painter, enum step_state state, const struct site *site,
		  uint64_t from, uint64_t to)
{
	struct segment *segment = &painter->segment;
	struct segment piece = { .start_ns = from, .duration_ns = to - from, .state = state };
	uint64_t duration_ns;
	bool alike, mixed;

	if (from >= to)
		return;
	if (site) {
		piece.kind = site->kind;
		piece.function = site->function;
		piece.user = site->user;
		piece.object = site->object;
	}
	alike = looks_alike(segment, &piece);
	if (!alike && MAX(segment->duration_ns, piece.duration_ns) >= painter->grain_ns)
		finish_segment(painter);
	duration_ns = segment->duration_ns + piece.duration_ns;
	mixed = segment->mixed || (segment->duration_ns && segment->state != state);
	if (alike ? !segment->user : piece.duration_ns > painter->lead_ns)
		*segment = piece;
	painter->lead_ns = alike ? painter->lead_ns + piece.duration_ns :
				   MAX(painter->lead_ns, piece.duration_ns) -
					   MIN(painter->lead_ns, piece.duration_ns);
	segment->start_ns = from;
	segment->duration_ns = duration_ns;
	segment->mixed = mixed;
}

static void paint_period(struct painter *painter, const struct period *period, uint64_t from,
			 uint64_t to)
{
	uint64_t blocked = MIN(MAX(period->blocked, from), to);
	uint64_t woken = MIN(MAX(period->woken, from), to);

	paint(painter, STEP_RUNNABLE, NULL, woken, to);
	paint(painter, STEP_BLOCKED, period->site, blocked, woken);
	paint(painter, period->run_unknown ? STEP_UNKNOWN : STEP_RUNNING,
	      period->kind == PERIOD_SAMPLE ? period->site : NULL, from, blocked);
}

static void paint_track(struct painter *painter, const struct track *track, uint64_t from,
			uint64_t to)
{
	from = MAX(from, track->from);
	for (size_t count = 0; to > from && count < MOST_PERIODS; count++) {
		const struct period *period;
		uint64_t start = MAX(track_find(track, to, &period), from);

		if (period)
			paint_period(painter, period, start, to);
		else
			paint(painter, to > track->end ? STEP_RUNNING : STEP_UNKNOWN, NULL, start,
			      to);
		to = start;
	}
	paint(painter, STEP_UNKNOWN, NULL, from, to);
}

static int earliest_first(const void *a, const void *b)
{
	return compare(((const struct segment *)a)->start_ns,
		       ((const struct segment *)b)->start_ns);
}

/* Of another thread, nothing is known after its last event: it may have begun to wait. */
static struct lane lane_of(struct past *past, const struct spell *spell, const struct track *track)
{
	uint64_t length = spell->to - spell->from, to = spell->to;
	uint64_t from = MAX(spell->from - MIN(length / LEAD_PART, spell->from), past->start);
	struct painter painter = {
		.lane = { track->actor->key.comm, track->actor->key.pid, track->tid },
		.grain_ns = length / GRAINS,
	};

	if (track != spell->thread->track) {
		to = MIN(to, MAX(track->end, track->woke_at));
	} else if (spell->open) {
		const struct period open = past_open_period(past, spell->open, spell->open_from);
		uint64_t blocked = MIN(MAX(open.blocked, from), to);

		paint_period(&painter, &open, blocked, to);
		to = blocked;
	}
	paint_track(&painter, track, from, to);
	finish_segment(&painter);
	vec_sort(&painter.lane.segments, earliest_first);
	return painter.lane;
}

void stall_draw_lanes(struct past *past, const struct spell *spell, struct stall *stall)
{
	const struct track *own = spell->thread->track;
	struct search search = { .periods_left = MOST_PERIODS };

	vec_push(&stall->lanes, lane_of(past, spell, own));
	search_track(&search, own, MAX(spell->from, past->start),
		     spell->open ? MIN(spell->to, spell->open_from) : spell->to, 0);
	vec_sort(&search.suspects, longest_first);
	vec_each(other, &search.suspects)
		if (other->track != own && stall->lanes.len < MOST_LANES &&
		    other->ns >= (spell->to - spell->from) / GRAINS)
			vec_push(&stall->lanes, lane_of(past, spell, other->track));
	vec_free(&search.suspects);
}
