#include "pmu/throttle/pairs.h"

#include <utlist.h>

#include "base/util.h"

struct throttle_stream {
	uint64_t id;
	struct throttled_event *event;
	struct throttle_edge last;
	bool timed; /* its episode has ended with its task's leaving the CPU */
	struct throttle_stream *prev, *next; /* in throttled_tasks, if prev is set */
	UT_hash_handle hh;
};

struct throttled_event *throttling_find(struct throttling *all, uint64_t id)
{
	return hash_find(all->events, &id);
}

struct throttled_event *throttling_add_event(struct throttling *all, uint64_t id)
{
	struct throttled_event *event = xnew(struct throttled_event);

	event->id = id;
	event->cpu = -1;
	hash_add(all->events, id, event);
	return event;
}

static void unlist(struct throttling *all, struct throttle_stream *stream)
{
	if (!stream->prev)
		return;
	DL_DELETE(all->throttled_tasks, stream);
	stream->prev = NULL;
}

/* An episode counts as untimed until its end is seen. */
static void time_episode(struct throttle_stream *stream, uint64_t ns)
{
	struct throttle_sums *sums = &stream->event->sums;

	stream->timed = true;
	sums->untimed--;
	sums->timed++;
	sums->timed_ns += ns;
}

/*
 * An event that is taken off its CPU stays throttled until it is put back, and loses nothing by
 * that. The kernel's times tell of it. Without them, only a gap that is too long does.
 */
static void end_episode(const struct throttling *all, struct throttle_stream *stream,
			const struct throttle_edge *end)
{
	const struct throttle_edge *start = &stream->last;
	uint64_t gap = since(end->time_ns, start->time_ns);
	uint64_t ran = since(end->running_ns, start->running_ns);
	uint64_t waited = since(since(end->enabled_ns, start->enabled_ns), ran);

	if (all->tick_ns)
		time_episode(stream, ran ? MIN(since(gap, waited), all->tick_ns) : gap);
	else if (!stream->event->of_task || gap <= LONGEST_TICK_NS)
		time_episode(stream, gap);
}

static void begin_episode(struct throttle_stream *stream, const struct throttle_edge *edge,
			  bool follows_unthrottle)
{
	struct throttle_sums *sums = &stream->event->sums;
	uint64_t burst_ns = since(edge->time_ns, stream->last.time_ns);

	sums->first_ns = sums->throttles ? MIN(sums->first_ns, edge->time_ns) : edge->time_ns;
	sums->throttles++;
	sums->untimed++;
	stream->timed = false;
	if (follows_unthrottle && burst_ns <= LONGEST_TICK_NS) {
		sums->bursts++;
		sums->burst_ns += burst_ns;
		sums->burst_count += since(edge->count, stream->last.count);
	}
}

void throttling_add_edge(struct throttling *all, struct throttled_event *event,
			 const struct throttle_edge *edge)
{
	struct throttle_stream *stream = hash_find(all->streams, &edge->stream_id);
	bool first = !stream;

	if (first) {
		stream = xnew(struct throttle_stream);
		stream->id = edge->stream_id;
		hash_add(all->streams, id, stream);
	}
	/* Only a damaged file gives a stream to two events. */
	stream->timed |= stream->event != event;
	stream->event = event;
	all->unpaired += !first && stream->last.throttles == edge->throttles;
	unlist(all, stream);
	if (edge->throttles)
		begin_episode(stream, edge, !first && !stream->last.throttles);
	else if (stream->last.throttles && !stream->timed)
		end_episode(all, stream, edge);
	if (edge->throttles && event->of_task)
		DL_APPEND(all->throttled_tasks, stream);
	event->sums.unthrottles += !edge->throttles;
	event->sums.last_ns = MAX(event->sums.last_ns, edge->time_ns);
	stream->last = *edge;
}

void throttling_add_switch(struct throttling *all, int32_t cpu, int32_t tid, uint64_t time_ns)
{
	struct throttle_stream *stream, *next;

	DL_FOREACH_SAFE(all->throttled_tasks, stream, next)
	{
		const struct throttle_edge *start = &stream->last;

		if ((cpu >= 0 ? start->cpu != cpu : start->tid != tid) || time_ns < start->time_ns)
			continue;
		/* Longer than a tick, and it had been closed or disabled before. */
		if (time_ns - start->time_ns <= LONGEST_TICK_NS)
			time_episode(stream, time_ns - start->time_ns);
		unlist(all, stream);
	}
}

/* An episode whose end was not seen is taken to be like the others. */
uint64_t throttled_ns(const struct throttled_event *event)
{
	const struct throttle_sums *sums = &event->sums;

	return sums->timed ? sums->timed_ns + sums->timed_ns / sums->timed * sums->untimed : 0;
}

double throttled_duty(const struct throttled_event *event)
{
	const struct throttle_sums *sums = &event->sums;
	double burst, episode;

	if (!sums->burst_ns || !sums->timed)
		return 0;
	burst = (double)sums->burst_ns / (double)sums->bursts;
	episode = (double)sums->timed_ns / (double)sums->timed;
	return burst / (burst + episode);
}

static void free_event(struct throttled_event *event)
{
	free(event->name);
	free(event);
}

void throttling_reset(struct throttling *all)
{
	struct throttled_event *event, *next;

	hash_free(all->streams, free);
	all->throttled_tasks = NULL;
	HASH_ITER(hh, all->events, event, next) {
		event->sums = (struct throttle_sums){};
		if (event->closed) {
			HASH_DEL(all->events, event);
			free_event(event);
		}
	}
	all->unpaired = 0;
	all->limit = (struct rate_limit){ all->limit.after, all->limit.after, 0, false };
}

void throttling_free(struct throttling *all)
{
	hash_free(all->streams, free);
	hash_free(all->events, free_event);
	all->throttled_tasks = NULL;
}
