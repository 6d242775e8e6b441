#include "waits/causes/track.h"

#include "base/cleanup.h"
#include "base/util.h"

typedef VEC(struct track *) track_list;

struct track *track_new(struct tracks *tracks, uint64_t from)
{
	struct track *track = xnew(struct track);

	track->from = track->filed_to = track->end = from;
	track->next = tracks->all;
	tracks->all = track;
	tracks->bytes += sizeof(*track);
	return track;
}

static void block_free(struct tracks *tracks, struct block *block);

static void drop_contents(struct tracks *tracks, struct block *block)
{
	vec_each(child, &block->blocks)
		block_free(tracks, *child);
	vec_free(&block->blocks);
	if (block->periods.cap == BLOCK_SIZE)
		vec_push(&tracks->spare, take_ptr(block->periods.at));
	vec_free(&block->periods);
}

void block_empty(struct tracks *tracks, struct block *block)
{
	drop_contents(tracks, block);
	vec_free(&block->summary);
}

static void block_free(struct tracks *tracks, struct block *block)
{
	if (block)
		block_empty(tracks, block);
	free(block);
}

static void track_free(struct tracks *tracks, struct track *track)
{
	for (int level = 0; level < TRACK_LEVELS; level++)
		block_free(tracks, track->open[level]);
	vec_free(&track->draft);
	vec_free(&track->served.times);
	free(track);
}

void tracks_free(struct tracks *tracks)
{
	while (tracks->all) {
		struct track *track = tracks->all;

		tracks->all = track->next;
		track_free(tracks, track);
	}
	tracks_trim(tracks);
}

void tracks_trim(struct tracks *tracks)
{
	vec_each(periods, &tracks->spare)
		free(*periods);
	vec_free(&tracks->spare);
}

static size_t own_bytes(const struct block *block)
{
	return sizeof(*block) + block->summary.cap * sizeof(struct part) +
	       block->periods.cap * sizeof(struct period) +
	       block->blocks.cap * sizeof(struct block *);
}

static struct block *extend(struct track *track, int level, uint64_t from, uint64_t to)
{
	if (!track->open[level]) {
		track->open[level] = xnew(struct block);
		track->open[level]->from = from;
	}
	track->open[level]->to = to;
	return track->open[level];
}

static void close_block(struct tracks *tracks, struct track *track, int level)
{
	struct block *block = take_ptr(track->open[level]);
	struct block *parent = extend(track, level + 1, block->from, block->to);

	tracks->bytes += own_bytes(block);
	vec_push(&parent->blocks, block);
	if (parent->blocks.len == BLOCK_SIZE && level + 2 < TRACK_LEVELS)
		close_block(tracks, track, level + 1);
}

void track_close_block(struct tracks *tracks, struct track *track)
{
	if (track->open[0])
		close_block(tracks, track, 0);
}

void track_file(struct tracks *tracks, struct track *track, const struct period *period)
{
	struct block *block = extend(track, 0, track->filed_to, period->end);
	period_list *periods = &block->periods;

	/* Most tracks never fill a block. Their first counts at once, and the others get room for
	 * all. */
	if (!periods->len && !track->open[1]) {
		tracks->bytes += own_bytes(block) + BLOCK_SIZE / 2 * sizeof(*period);
	} else if (!periods->len) {
		periods->at = tracks->spare.len ? tracks->spare.at[--tracks->spare.len] :
						  xreallocarray(NULL, BLOCK_SIZE, sizeof(*period));
		periods->cap = BLOCK_SIZE;
	}
	vec_push(periods, *period);
	track->filed_to = period->end;
	if (periods->len == BLOCK_SIZE)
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
	size_t index = periods_after(periods, time - 1);

	if (index < periods->len)
		*found = &periods->at[index];
	return index ? periods->at[index - 1].end : from;
}

static uint64_t find_in_block(const struct block *block, uint64_t time,
			      const struct period **period)
{
	while (block->blocks.len)
		block = block->blocks.at[blocks_after(block, time - 1)];
	return find_period(&block->periods, block->from, time, period);
}

uint64_t track_find(const struct track *track, uint64_t time, const struct period **period)
{
	*period = NULL;
	for (int level = TRACK_LEVELS - 1; level >= 0; level--)
		if (track->open[level] && track->open[level]->to >= time)
			return find_in_block(track->open[level], time, period);
	return find_period(&track->draft, track->filed_to, time, period);
}

static bool is_old(uint64_t from, uint64_t to, uint64_t now, uint64_t ratio)
{
	return now > to && to - from <= (now - to) / ratio;
}

static void coarsen_children(struct tracks *tracks, struct block *block, uint64_t now,
			     uint64_t ratio)
{
	vec_each(child, &block->blocks) {
		if ((*child)->summary.len && is_old((*child)->from, (*child)->to, now, ratio))
			drop_contents(tracks, *child);
		else
			coarsen_children(tracks, *child, now, ratio);
	}
}

void tracks_coarsen(struct tracks *tracks, uint64_t now, uint64_t ratio)
{
	for (struct track *track = tracks->all; track; track = track->next) {
		/* Else a line of threads, each started by the last, would be kept for ever. */
		if (track->before && track->before->ended &&
		    is_old(track->before->from, track->before->end, now, ratio * BLOCK_SIZE))
			track->before->before = NULL;
		for (int level = 1; level < TRACK_LEVELS; level++)
			if (track->open[level])
				coarsen_children(tracks, track->open[level], now, ratio);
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
	site_mark(period->limited ? period->limit : NULL);
}

void period_mark(const struct period *period)
{
	mark_cast(period);
	track_mark(period->first);
	track_mark(period->waker);
	track_mark(period->limited ? NULL : period->cpu);
}

static void mark_periods(track_list *found, const period_list *periods)
{
	vec_each(period, periods) {
		mark_cast(period);
		reach(found, period->first);
		reach(found, period->waker);
		reach(found, period->limited ? NULL : period->cpu);
	}
}

/* Returns the bytes that it takes. */
static size_t mark_block(track_list *found, const struct block *block)
{
	size_t bytes = own_bytes(block);

	parts_mark(&block->summary);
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
			track_free(tracks, track);
		}
	}
}
