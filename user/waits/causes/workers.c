#include "waits/causes/workers.h"

void workers_note_idle(struct thread *worker, const struct period *period)
{
	const struct period *last = &worker->last_idle;

	if (last->waker && last->waker != period->waker)
		worker->last_served_at = last->woken;
	worker->last_idle = *period;
}

/* A track on which a worker did nothing but wait for work, as in `idle`, until that was woken. */
static struct track *track_until_woken(struct past *past, struct period idle)
{
	struct track *track = track_new(&past->tracks, past->start);

	idle.blocked = past->start;
	track->end = idle.end = idle.woken;
	vec_push(&track->draft, idle);
	return track;
}

/*
 * If a process has just woken the worker, or one had it do something else before an interrupt did,
 * then what it served before was other work. Returns NULL if it did none from `since` to `until`.
 */
static struct track *follow_wakeup(struct past *past, const struct thread *worker, uint64_t since,
				   uint64_t until)
{
	const struct period *idle = &worker->last_idle;
	bool given_anew = idle->waker && !idle->root && idle->blocked > since;
	bool served_others = worker->last_served_at > since && worker->last_served_at < idle->woken;

	return (given_anew || served_others) && idle->woken <= until ?
		       track_until_woken(past, *idle) :
		       NULL;
}

/*
 * Whether the worker was woken by another than the job's giver. If it has gone to sleep since the
 * job was given, then it is done with that, or was woken because the job's turn had come.
 */
static bool came_unannounced(const struct job_event *event)
{
	const struct period *idle = &event->worker->last_idle;

	if (event->given <= idle->blocked || event->giver == event->worker)
		return false;
	return event->root ? event->root != idle->root : event->giver->track != idle->waker;
}

void workers_note_job(struct past *past, const struct job_event *event)
{
	struct actor *actor = event->worker->track->actor;
	struct period idle = { .woken = event->given, .actor = actor, .root = event->root };

	event->waiter->job.track = NULL;
	if (event->given <= past->start || !came_unannounced(event))
		return;
	idle.site = cast_idle_site(&past->cast, actor);
	if (!event->root) {
		idle.waker =
			past_add_waking(past, event->giver, event->giver_switches, event->given);
		if (event->giver->of_kernel)
			idle.first = follow_wakeup(past, event->giver, event->began, event->given);
	}
	event->waiter->job.track = track_until_woken(past, idle);
	event->waiter->job.switches = event->switches;
}

void workers_explain(struct past *past, const struct wait_event *event, struct period *period,
		     uint64_t since)
{
	const struct thread *waiter = event->thread;

	if (waiter->job.track && waiter->job.switches == event->switches)
		period->first = waiter->job.track;
	else
		period->first = follow_wakeup(past, event->waker, since, period->woken);
}
