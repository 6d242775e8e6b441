#include "waits/causes/walk.h"

#include "base/util.h"

/* Of threads that wait for one another at one moment. It bounds our own stack. */
#define MAX_DEPTH 4096
#define MERGE_ABOVE 24

/* Written member by member, as clearing the witnesses that it has no hops for is slow. */
static struct part *add_root(struct walk *walk, struct site *root, struct site *detail, uint64_t ns)
{
	struct part *part = vec_grow(&walk->parts);

	part->trail = cast_trail(walk->cast, root, NULL, false);
	part->detail = detail;
	part->ns = part->who.lead_ns = ns;
	part->votes = part->who.other_names = part->who.other_pids = 0;
	return part;
}

static struct part *add_run(struct walk *walk, struct actor *actor, bool unknown, uint64_t ns)
{
	struct cast *cast = walk->cast;
	struct part *part = add_root(walk, cast->roots[unknown ? ROOT_LOST : ROOT_CPU], NULL, ns);

	part_prefix(cast, part, actor_site(cast, actor, unknown ? STANCE_UNKNOWN : STANCE_RUNNING),
		    actor);
	return part;
}

/* Puts a thread before the parts from index `first` on. */
static void walk_prefix(struct walk *walk, size_t first, struct site *site, struct actor *actor)
{
	if (walk->parts.len - first > MERGE_ABOVE)
		parts_merge(&walk->parts, first);
	for (size_t i = first; i < walk->parts.len; i++)
		part_prefix(walk->cast, &walk->parts.at[i], site, actor);
}

void walk_blocked(struct walk *walk, const struct period *period, uint64_t from, uint64_t to)
{
	if (period->first && from < period->first->end) {
		uint64_t covered = MIN(to, period->first->end);

		walk_track(walk, period->first, from, covered);
		from = covered;
	}
	if (from < to && period->root)
		add_root(walk, period->root, NULL, to - from);
	else if (from < to)
		walk_track(walk, period->waker, from, to);
}

void walk_runnable(struct walk *walk, const struct period *period, uint64_t from, uint64_t to)
{
	if (period->limited)
		add_root(walk, period->limit, NULL, to - from);
	else
		walk_track(walk, period->cpu, from, to);
}

struct site *runnable_site(struct cast *cast, const struct period *period)
{
	return actor_site(cast, period->actor, period->limited ? STANCE_LIMITED : STANCE_QUEUED);
}

static void walk_occupancy(struct walk *walk, const struct period *period, uint64_t length,
			   uint64_t ns)
{
	uint64_t interrupt_ns =
		period->interrupt_ns ? portion(MIN(period->interrupt_ns, length), ns, length) : 0;
	struct cast *cast = walk->cast;

	if (interrupt_ns)
		add_root(walk, cast->roots[ROOT_QUEUE], cast->interrupts, interrupt_ns);
	if (interrupt_ns < ns)
		add_root(walk, cast->roots[ROOT_QUEUE], period->site, ns - interrupt_ns);
}

static void walk_wait(struct walk *walk, const struct period *period, uint64_t from, uint64_t to)
{
	uint64_t blocked = MIN(MAX(period->blocked, from), to),
		 woken = MIN(MAX(period->woken, from), to);
	size_t first;

	if (from < blocked)
		add_run(walk, period->actor, period->run_unknown, blocked - from);
	if (blocked < woken) {
		first = walk->parts.len;
		walk_blocked(walk, period, blocked, woken);
		walk_prefix(walk, first, period->site, period->actor);
	}
	if (woken < to) {
		first = walk->parts.len;
		walk_runnable(walk, period, woken, to);
		walk_prefix(walk, first, runnable_site(walk->cast, period), period->actor);
	}
}

static void walk_sample(struct walk *walk, const struct period *period, uint64_t from, uint64_t to)
{
	struct part *vote;

	add_run(walk, period->actor, period->run_unknown, to - from);
	if (to < period->end)
		return;
	vote = add_run(walk, period->actor, false, 0);
	vote->detail = period->site;
	vote->votes = SAMPLE_VOTES;
}

/* The period began at `start`. */
static void walk_period(struct walk *walk, const struct period *period, uint64_t start,
			uint64_t from, uint64_t to)
{
	if (from >= to)
		return;
	switch ((enum period_kind)period->kind) {
	case PERIOD_WAIT:
		return walk_wait(walk, period, from, to);
	case PERIOD_SAMPLE:
		return walk_sample(walk, period, from, to);
	case PERIOD_TENURE:
		return walk_track(walk, period->waker, from, to);
	case PERIOD_OCCUPANCY:
		return walk_occupancy(walk, period, period->end - start, to - from);
	}
}

static void walk_periods(struct walk *walk, const period_list *periods, uint64_t first_start,
			 uint64_t from, uint64_t to)
{
	for (size_t i = periods_after(periods, from); i < periods->len; i++) {
		const struct period *period = &periods->at[i];
		uint64_t start = i ? period[-1].end : first_start;

		walk_period(walk, period, start, MAX(from, start), MIN(to, period->end));
		if (period->end >= to)
			break;
	}
}

/* The last part with time takes what rounding leaves. */
static void take_share(struct walk *walk, const struct block *block, uint64_t ns)
{
	uint64_t length = block->to - block->from, left = ns, weight_left = length;

	walk->estimated_ns += ns == length ? block->estimated_ns : ns;
	vec_each(whole, &block->summary) {
		struct part part = *whole;

		part.ns = whole->ns ? portion(left, whole->ns, weight_left) : 0;
		part.votes = portion(whole->votes, ns, length);
		part.who.lead_ns = portion(whole->who.lead_ns, ns, length);
		left -= part.ns;
		weight_left -= whole->ns;
		if (part.ns || part.votes)
			vec_push(&walk->parts, part);
	}
}

static void walk_block(struct walk *walk, struct block *block, uint64_t from, uint64_t to);

static void walk_contents(struct walk *walk, const struct block *block, uint64_t from, uint64_t to)
{
	walk_periods(walk, &block->periods, block->from, from, to);
	for (size_t i = blocks_after(block, from);
	     i < block->blocks.len && block->blocks.at[i]->from < to; i++)
		walk_block(walk, block->blocks.at[i], from, to);
}

/* The smallest blocks in it get no summary of their own, which would be as large as they are. */
static void summarise(struct walk *walk, struct block *block)
{
	uint64_t estimated_ns = walk->estimated_ns;
	size_t first = walk->parts.len, count;

	walk_periods(walk, &block->periods, block->from, block->from, block->to);
	vec_each(at, &block->blocks) {
		struct block *child = *at;

		if (child->periods.len && !child->summary.len)
			walk_contents(walk, child, child->from, child->to);
		else
			walk_block(walk, child, child->from, child->to);
	}
	parts_condense(walk->cast, &walk->parts, first);
	count = walk->parts.len - first;
	block->summary = (part_list){ xmemdup(walk->parts.at + first, count * sizeof(struct part)),
				      count, count };
	block->estimated_ns = walk->estimated_ns - estimated_ns;
	walk->tracks->bytes += count * sizeof(struct part);
	walk->parts.len = first;
	walk->estimated_ns = estimated_ns;
}

static void walk_block(struct walk *walk, struct block *block, uint64_t from, uint64_t to)
{
	from = MAX(from, block->from);
	to = MIN(to, block->to);
	if (from >= to)
		return;
	if (to - from < block->to - block->from && (block->periods.len || block->blocks.len))
		return walk_contents(walk, block, from, to);
	if (!block->summary.len)
		summarise(walk, block);
	take_share(walk, block, to - from);
}

void walk_file(struct walk *walk, struct track *track, const struct period *period)
{
	const struct block *open;

	track_file(walk->tracks, track, period);
	open = track->open[2];
	if (walk->expects_long_waits && open && !track->open[0] && !track->open[1])
		summarise(walk, open->blocks.at[open->blocks.len - 1]);
}

static void keep_summary(struct walk *walk, struct block *block, uint64_t horizon)
{
	if (block->to <= horizon &&
	    (block->periods.len || block->blocks.len || block->summary.len > 1)) {
		block_empty(walk->tracks, block);
		add_root(walk, walk->cast->roots[ROOT_LOST], NULL, block->to - block->from);
		vec_push(&block->summary, walk->parts.at[--walk->parts.len]);
		return;
	}
	if (block->from < horizon)
		vec_each(child, &block->blocks)
			keep_summary(walk, *child, horizon);
	if (!block->summary.len)
		summarise(walk, block);
}

void walk_summarise(struct walk *walk, uint64_t horizon)
{
	walk_reset(walk);
	for (struct track *track = walk->tracks->all; track; track = track->next) {
		track_close_block(walk->tracks, track);
		for (int level = 1; level < TRACK_LEVELS; level++)
			for (size_t i = 0; track->open[level] && i < track->open[level]->blocks.len;
			     i++)
				keep_summary(walk, track->open[level]->blocks.at[i], horizon);
	}
}

static void walk_before(struct walk *walk, struct track *track, uint64_t from, uint64_t to)
{
	struct cast *cast = walk->cast;
	size_t first = walk->parts.len;

	if (track->before)
		walk_track(walk, track->before, from, to);
	else
		add_root(walk, cast->roots[ROOT_LOST], NULL, to - from);
	if (track->actor)
		walk_prefix(walk, first, actor_site(cast, track->actor, STANCE_UNBORN),
			    track->actor);
}

void walk_track(struct walk *walk, struct track *track, uint64_t from, uint64_t to)
{
	struct cast *cast = walk->cast;
	uint64_t filed_to;

	/* Wakeups follow one another in time, so only records that disagree can make a cycle. */
	if (track->walking || walk->depth == MAX_DEPTH) {
		add_root(walk, cast->roots[ROOT_UNKNOWN], NULL, to - from);
		return;
	}
	track->walking = true;
	walk->depth++;
	if (to > track->end && track->actor)
		add_run(walk, track->actor, false, to - MAX(from, track->end));
	else if (to > track->end)
		add_root(walk, cast->roots[ROOT_QUEUE], track->rival, to - MAX(from, track->end));
	filed_to = track->filed_to;
	if (to > filed_to)
		walk_periods(walk, &track->draft, filed_to, MAX(from, filed_to), to);
	for (int level = 0; level < TRACK_LEVELS && filed_to > MAX(from, track->from); level++) {
		if (!track->open[level])
			continue;
		filed_to = track->open[level]->from;
		if (filed_to < to)
			walk_contents(walk, track->open[level], from, to);
	}
	if (from < track->from)
		walk_before(walk, track, from, MIN(to, track->from));
	walk->depth--;
	track->walking = false;
}
