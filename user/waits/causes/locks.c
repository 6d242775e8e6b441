#include "waits/causes/locks.h"

#include "base/util.h"
#include "waits/causes/object_sites.h"

struct lock {
	uint64_t key; /* a hash of its process and address */
	struct turn turn;
	bool used;
	UT_hash_handle hh;
};

static struct turn *turn_at_address(struct past *past, const struct wait_event *event)
{
	const struct actor_key *process = &event->thread->track->actor->key;
	uint64_t key = mix(mix(mix(0, process->pid), process->incarnation), event->object);
	struct lock *lock;

	HASH_FIND_BYHASHVALUE(hh, past->locks, &key, sizeof(key), (unsigned int)key, lock);
	if (!lock) {
		lock = xnew(struct lock);
		lock->key = key;
		HASH_ADD_BYHASHVALUE(hh, past->locks, key, sizeof(key), (unsigned int)key, lock);
	}
	lock->used = true;
	return &lock->turn;
}

/* Without an address, a lock is known by being handed on between waiters at one site. */
static struct turn *turn_by_baton(const struct wait_event *event)
{
	struct thread *thread = event->thread;

	if (event->waker && sites_agree(event->waker->baton.site, event->site))
		thread->baton = event->waker->baton;
	else
		thread->baton = (typeof(thread->baton)){ .site = event->site };
	return &thread->baton.turn;
}

static void add_tenure(struct past *past, struct track *lock, struct track *holder, uint64_t end)
{
	const struct period tenure = { .kind = PERIOD_TENURE, .end = end, .waker = holder };

	if (end <= lock->end)
		return;
	walk_file(&past->walk, lock, &tenure);
	lock->end = end;
}

void locks_explain(struct past *past, const struct wait_event *event, struct period *period,
		   uint64_t since)
{
	struct turn *turn =
		event->site->on_futex ? turn_at_address(past, event) : turn_by_baton(event);
	bool queued = turn->by && turn->at > since && (!turn->lock || turn->lock->end == turn->at);

	/*
	 * A waiter for the GIL sleeps for 5 ms, asks the holder to let go, and often has it without
	 * sleeping again. So the holder is the cause, and not the timer.
	 */
	if (event->holder && event->holder != event->thread) {
		period->root = NULL;
		period->waker = event->holder->track;
	}
	if (queued && !turn->lock) {
		turn->lock = track_new(&past->tracks, turn->at);
		turn->lock->before = turn->by;
		track_serve(turn->lock, NULL, 0, turn->at);
	}
	/* A waiter that was slow to get a CPU tells of its wakeup after later ones. */
	if (turn->at > period->woken && !period->root)
		return;
	period->first = queued ? turn->lock : NULL;
	if (period->root)
		return;
	if (queued) {
		add_tenure(past, turn->lock, period->waker, period->woken);
		period->behind = track_serve(turn->lock, NULL, since, period->woken);
	}
	*turn = (struct turn){ period->woken, period->waker, period->first };
}

void turn_mark(const struct turn *turn)
{
	track_mark(turn->by);
	track_mark(turn->lock);
}

void locks_sweep(struct past *past)
{
	hash_sweep(past->locks, used, free);
	for (const struct lock *lock = past->locks; lock; lock = lock->hh.next)
		turn_mark(&lock->turn);
}

void locks_free(struct past *past)
{
	hash_free(past->locks, free);
}
