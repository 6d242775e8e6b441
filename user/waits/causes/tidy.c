#include "waits/causes/tidy.h"

#include "base/util.h"
#include "waits/causes/locks.h"

/* One that has exited may still be named by a thread that it woke, and that waits for a CPU. */
#define KEEP_ENDED_NS (2 * NS_PER_S)
#define LONG_WAIT_NS (100 * NS_PER_MS)

static size_t bytes_of(const struct past *past)
{
	return past->tracks.bytes + cast_bytes(&past->cast) +
	       HASH_COUNT(past->threads) * sizeof(struct thread);
}

static void sweep(struct past *past)
{
	struct thread *thread;

	for (thread = past->threads; thread; thread = thread->hh.next)
		thread->used =
			!thread->track->ended || past->now - thread->track->end < KEEP_ENDED_NS;
	hash_sweep(past->threads, used, free);
	for (thread = past->threads; thread; thread = thread->hh.next) {
		track_mark(thread->track);
		site_mark(thread->paused.site);
		site_mark(thread->baton.site);
		turn_mark(&thread->baton.turn);
		period_mark(&thread->last_idle);
		track_mark(thread->job.track);
	}
	vec_each(cpu, &past->cpus)
		track_mark(*cpu);
	track_mark(past->command.last);
	locks_sweep(past);
	ledger_mark(&past->ledger);
	tracks_sweep(&past->tracks);
	cast_sweep(&past->cast);
}

bool past_is_full(const struct past *past)
{
	return bytes_of(past) >= past->tidy_at;
}

/* The larger the ratio, the less is estimated: at most one part in so many of a wait, at each end.
 */
void past_tidy(struct past *past, uint64_t horizon, void (*mark)(void *context), void *context)
{
	for (const struct thread *thread = past->threads; thread; thread = thread->hh.next)
		if (thread->paused.site && thread->track->traced)
			horizon = MIN(horizon, thread->paused.since);
	if (past->command.pid)
		horizon = 0;
	if (past->longest_ns && past->now > past->longest_ns)
		horizon = MAX(horizon, past->now - past->longest_ns);
	past->walk.expects_long_waits = horizon + LONG_WAIT_NS < past->now;
	tracks_trim(&past->tracks);
	walk_summarise(&past->walk, horizon);
	past->ratio = MIN(past->ratio * 2, FINEST_RATIO);
	for (;;) {
		tracks_coarsen(&past->tracks, past->now, past->ratio);
		if (mark)
			mark(context);
		sweep(past);
		if (bytes_of(past) <= past->budget / 2 || past->ratio <= past->coarsest_ratio)
			break;
		past->ratio = MAX(past->ratio / 4, past->coarsest_ratio);
	}
	/* While all can be dropped, less memory stays in the CPU's cache. */
	past->tidy_at =
		MAX(past->budget / (past->walk.expects_long_waits ? 1 : 4), bytes_of(past) * 3 / 2);
}
