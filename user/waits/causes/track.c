#include "waits/causes/track.h"

#include "base/cleanup.h"
#include "base/util.h"

typedef VEC(struct track *) track_list;

struct track *track_new(struct tracks *tracks, uint64_t from)
{
	struct track *track = xnew(struct track);

	track->from = track->end = from;
	track->next = tracks->all;
	tracks->all = track;
	tracks->bytes += sizeof(*track);
	return track;
}

static void block_free(struct block *block);

static void drop_contents(struct block *block)
{
	vec_each(child, &block->blocks)
		block_free(*child);
	vec_free(&block->blocks);
	vec_free(&block->periods);
}

static void block_free(struct block *block)
{
	if (!block)
		return;
	drop_contents(block);
	vec_free(&block->parts);
	free(block);
}

static void track_free(struct track *track)
{
	for (int level = 0; level < TRACK_LEVELS; level++)
		block_free(track->open[level]);
	vec_free(&track->draft);
	vec_free(&track->served.times);
	free(track);
}

void tracks_free(struct tracks *tracks)
{
	while (tracks->all) {
		struct track *track = tracks->all;

		tracks->all = track->next;
		track_free(track);
	}
}

uint64_t track_filed_to(const struct track *track)
{
	for (int level = 0; level < TRACK_LEVELS; level++)
		if (track->open[level])
			return track->open[level]->to;
	return track->from;
}

static size_t own_bytes(const struct block *block)
{
	return sizeof(*block) + block->parts.cap * sizeof(struct part) +
	       block->periods.cap * sizeof(struct period) +
	       block->blocks.cap * sizeof(struct block *);
}

static struct block *extend(struct track *track, int level, uint64_t from, uint64_t to,
			    const part_list *parts, uint64_t estimated_ns)
{
	struct block *block = track->open[level];

	if (!block) {
		block = track->open[level] = xnew(struct block);
		block->from = from;
	}
	block->to = to;
	block->estimated_ns += estimated_ns;
	vec_each(part, parts)
		parts_add(&block->parts, part);
	return block;
}

static void close_block(struct tracks *tracks, struct track *track, int level)
{
	struct block *block = take_ptr(track->open[level]), *parent;
	part_list *parts = &block->parts;

	if (parts->len > BLOCK_SIZE / 2) {
		parts_merge(parts, 0);
		parts->at = xreallocarray(parts->at, parts->len, sizeof(*parts->at));
		parts->cap = parts->len;
	}
	tracks->bytes += own_bytes(block);
	parent = extend(track, level + 1, block->from, block->to, parts, block->estimated_ns);
	vec_push(&parent->blocks, block);
	if (parent->blocks.len == BLOCK_SIZE && level + 2 < TRACK_LEVELS)
		close_block(tracks, track, level + 1);
}

void track_file(struct tracks *tracks, struct track *track, const struct period *period,
		const part_list *parts, uint64_t estimated_ns)
{
	struct block *block =
		extend(track, 0, track_filed_to(track), period->end, parts, estimated_ns);

	/* The first periods of a track count at once, as most tracks never fill a block. */
	if (!block->periods.len && !track->open[1])
		tracks->bytes += own_bytes(block) + BLOCK_SIZE / 2 * sizeof(*period);
	vec_push(&block->periods, *period);
	if (block->periods.len == BLOCK_SIZE)
		close_block(tracks, track, 0);
}

uint32_t track_serve(struct track *track, const struct site *site, uint64_t since, uint64_t now)
{
	typeof(track->served) *served = &track->served;
	size_t waiting;

	if (served->site != site && served->times.len &&
	    served->times.at[served->times.len - 1] > since)
		return 0;
	while (served->first < served->times.len && served->times.at[served->first] <= since)
		served->first++;
	waiting = served->times.len - served->first;
	if (served->first > waiting) {
		memmove(served->times.at, served->times.at + served->first,
			waiting * sizeof(*served->times.at));
		served->times.len = waiting;
		served->first = 0;
	}
	served->site = site;
	vec_push(&served->times, now);
	return waiting;
}

static uint64_t find_period(const period_list *periods, uint64_t from, uint64_t time,
			    const struct period **found)
{
	for (size_t i = 0; i < periods->len; from = periods->at[i++].end) {
		if (periods->at[i].end >= time) {
			*found = &periods->at[i];
			break;
		}
	}
	return from;
}

static uint64_t find_in_block(const struct block *block, uint64_t time,
			      const struct period **period)
{
	vec_each(child, &block->blocks)
		if ((*child)->to >= time)
			return find_in_block(*child, time, period);
	return find_period(&block->periods, block->from, time, period);
}

uint64_t track_find(const struct track *track, uint64_t time, const struct period **period)
{
	*period = NULL;
	for (int level = TRACK_LEVELS - 1; level >= 0; level--)
		if (track->open[level] && track->open[level]->to >= time)
			return find_in_block(track->open[level], time, period);
	return find_period(&track->draft, track_filed_to(track), time, period);
}

static bool is_old(uint64_t from, uint64_t to, uint64_t now, uint64_t ratio)
{
	return now > to && to - from <= (now - to) / ratio;
}

static void coarsen_children(struct block *block, uint64_t now, uint64_t ratio)
{
	vec_each(child, &block->blocks) {
		if (is_old((*child)->from, (*child)->to, now, ratio))
			drop_contents(*child);
		else
			coarsen_children(*child, now, ratio);
	}
}

void tracks_coarsen(struct tracks *tracks, uint64_t now, uint64_t ratio)
{
	for (struct track *track = tracks->all; track; track = track->next) {
		const struct block *newest = track->open[0];

		/* Its periods would keep their wakers' tracks, and those theirs, for ever. */
		if (newest && is_old(newest->from, newest->to, now, ratio))
			close_block(tracks, track, 0);
		if (track->before && track->before->ended &&
		    is_old(track->before->from, track->before->end, now, ratio * BLOCK_SIZE))
			track->before->before = NULL;
		for (int level = 1; level < TRACK_LEVELS; level++)
			if (track->open[level])
				coarsen_children(track->open[level], now, ratio);
	}
}

static void reach(track_list *found, struct track *track)
{
	if (track && !track->used) {
		track->used = true;
		vec_push(found, track);
	}
}

static void mark_cast(const struct period *period)
{
	actor_mark(period->actor);
	site_mark(period->site);
	site_mark(period->root);
	site_mark(period->limit);
}

void period_mark(const struct period *period)
{
	mark_cast(period);
	track_mark(period->first);
	track_mark(period->waker);
	track_mark(period->cpu);
}

static void mark_periods(track_list *found, const period_list *periods)
{
	vec_each(period, periods) {
		mark_cast(period);
		reach(found, period->first);
		reach(found, period->waker);
		reach(found, period->cpu);
	}
}

/* Returns the bytes that it takes. */
static size_t mark_block(track_list *found, const struct block *block)
{
	size_t bytes = own_bytes(block);

	parts_mark(&block->parts);
	mark_periods(found, &block->periods);
	vec_each(child, &block->blocks)
		bytes += mark_block(found, *child);
	return bytes;
}

static size_t mark_track(track_list *found, struct track *track)
{
	size_t bytes = sizeof(*track) + track->draft.cap * sizeof(struct period);

	reach(found, track->before);
	actor_mark(track->actor);
	site_mark(track->rival);
	site_mark((struct site *)track->served.site);
	mark_periods(found, &track->draft);
	for (int level = 0; level < TRACK_LEVELS; level++)
		if (track->open[level])
			bytes += mark_block(found, track->open[level]);
	return bytes;
}

void tracks_sweep(struct tracks *tracks)
{
	track_list found = {};

	for (struct track *track = tracks->all; track; track = track->next)
		if (track->used)
			vec_push(&found, track);
	tracks->bytes = 0;
	while (found.len)
		tracks->bytes += mark_track(&found, found.at[--found.len]);
	vec_free(&found);
	for (struct track **link = &tracks->all; *link;) {
		struct track *track = *link;

		if (track->used) {
			track->used = false;
			link = &track->next;
		} else {
			*link = track->next;
			track_free(track);
		}
	}
}
