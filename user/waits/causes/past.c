#include "waits/causes/past.h"

#include "base/util.h"
#include "waits/causes/locks.h"
#include "waits/causes/object_sites.h"
#include "waits/causes/workers.h"

#define MOST_PAUSED_PERIODS 8192
/* A report holds back timeouts for so long, in case a real wakeup follows. A lock's wait for ever.
 */
#define HOLD_BACK_NS (10 * NS_PER_S)

void past_init(struct past *past, uint64_t start, size_t budget)
{
	*past = (struct past){
		.start = start,
		.end = UINT64_MAX,
		.now = start,
		.coarsest_ratio = 8,
		.budget = budget,
		.tidy_at = budget / 4,
		.ratio = FINEST_RATIO,
		.reports = 1,
	};
	cast_init(&past->cast);
	past->ledger.cast = past->stall_ledger.cast = past->walk.cast = &past->cast;
	past->stall_ledger.id = LEDGER_OF_STALL;
	past->walk.tracks = &past->tracks;
}

void past_free(struct past *past)
{
	hash_free(past->threads, free);
	locks_free(past);
	vec_free(&past->cpus);
	vec_free(&past->walk.parts);
	ledger_free(&past->ledger);
	tracks_free(&past->tracks);
	cast_free(&past->cast);
}

static uint64_t clamp(const struct past *past, uint64_t time, uint64_t least)
{
	return MIN(MAX(time, least), past->end);
}

void past_blame(struct past *past)
{
	vec_each(part, &past->walk.parts)
		for (size_t hop = 0; past->blame && hop < part->trail->hops; hop++)
			past->blame(past->context, part->who.actors[hop]->key.pid);
}

void past_book(struct past *past, struct ledger *ledger, const struct charge *charge)
{
	past_blame(past);
	ledger_charge(ledger, charge, &past->walk.parts);
	ledger->estimated_ns += past->walk.estimated_ns;
	walk_reset(&past->walk);
}

/* Explains the thread's own waiting in a period. */
static void explain(struct past *past, const struct period *period, uint64_t serial, uint64_t since)
{
	if (period->blocked < period->woken) {
		walk_blocked(&past->walk, period, period->blocked, period->woken);
		past_book(past, &past->ledger,
			  &(struct charge){ period->site, period->actor, serial, since,
					    period->behind });
	}
	if (period->woken < period->end) {
		walk_runnable(&past->walk, period, period->woken, period->end);
		past_book(past, &past->ledger,
			  &(struct charge){ runnable_site(&past->cast, period), period->actor,
					    ++past->serial, 0, 0 });
	}
}

static void file(struct past *past, struct track *track, const struct period *period,
		 uint64_t serial, uint64_t since)
{
	if (period->end <= track->filed_to)
		return;
	if (period->counted)
		explain(past, period, serial, since);
	walk_file(&past->walk, track, period);
}

/* Files the draft, whose blocked periods are one wait. `since` is as in struct charge. */
static void settle(struct past *past, struct thread *thread, uint64_t since)
{
	struct track *track = thread->track;
	uint64_t serial = ++past->serial;

	vec_each(period, &track->draft)
		file(past, track, period, serial, since);
	track->draft.len = 0;
	if (track->draft.cap > BLOCK_SIZE)
		vec_free(&track->draft);
	thread->paused.site = NULL;
}

static void end_thread(struct past *past, struct thread *thread)
{
	settle(past, thread, 0);
	thread->track->ended = true;
}

struct thread *past_find(struct past *past, uint32_t tid)
{
	struct thread *thread;

	HASH_FIND_BYHASHVALUE(hh, past->threads, &tid, sizeof(tid), tid, thread);
	return thread;
}

struct thread *past_thread(struct past *past, const struct identity *who)
{
	struct thread *thread = past_find(past, who->tid);
	const struct actor *former;
	struct track *track;

	if (thread && who->is_new) {
		end_thread(past, thread);
		*thread = (struct thread){ .tid = who->tid, .hh = thread->hh };
	} else if (!thread) {
		thread = xnew(struct thread);
		thread->tid = who->tid;
		HASH_ADD_BYHASHVALUE(hh, past->threads, tid, sizeof(thread->tid), who->tid, thread);
	}
	if (!thread->track)
		thread->track = track_new(&past->tracks, past->start);
	track = thread->track;
	track->tid = who->tid;
	former = track->actor;
	if (former && memcmp(&former->key, &who->actor, sizeof(who->actor)) == 0)
		return thread;
	track->actor = cast_actor(&past->cast, &who->actor);
	if (former && former->key.pid == who->actor.pid)
		actor_inherit_title(track->actor, former);
	return thread;
}

/* Whether events of the thread are missing before one in which it has `switches`. */
static bool misses_events(const struct past *past, const struct thread *thread, uint32_t switches)
{
	return thread->switches_known ? (int32_t)(switches - thread->switches) > 0 : past->has_gaps;
}

/* Makes `period`, which is zeroed, one in which the thread ran, or may have, until `until`. */
static inline void run_until(struct past *past, struct thread *thread, uint32_t switches,
			     uint64_t until, struct period *period)
{
	struct track *track = thread->track;
	uint64_t end = clamp(past, until, track->end);

	period->actor = track->actor;
	period->run_unknown = misses_events(past, thread, switches);
	period->blocked = period->woken = period->end = end;
	if (period->run_unknown)
		thread->unknown_until = end;
	else
		thread->running_ns += end - track->end;
	thread->paused.ran_ns += end - track->end;
	thread->switches = switches;
	thread->switches_known = true;
}

/* With `stays_open`, the period joins the draft. Else that is filed, and this with it. */
static void append(struct past *past, struct thread *thread, const struct period *period,
		   bool stays_open, uint64_t since)
{
	struct track *track = thread->track;

	past->now = MAX(past->now, period->end);
	if (!stays_open && !track->draft.len) {
		file(past, track, period, ++past->serial, since);
		track->end = period->end;
		thread->paused.site = NULL;
		return;
	}
	vec_push(&track->draft, *period);
	track->end = period->end;
	if (!stays_open)
		settle(past, thread, since);
}

/* For a period that neither ends a paused wait nor takes it up. */
static void add_plain(struct past *past, struct thread *thread, const struct period *period)
{
	append(past, thread, period,
	       thread->paused.site && !period->run_unknown &&
		       thread->paused.ran_ns <= RESUME_WITHIN_NS,
	       0);
}

void past_add_sample(struct past *past, struct thread *thread, uint32_t switches, uint64_t time,
		     struct site *site)
{
	struct period period = {};

	run_until(past, thread, switches, time, &period);
	period.kind = site && time <= past->end ? PERIOD_SAMPLE : PERIOD_WAIT;
	period.site = site;
	add_plain(past, thread, &period);
}

void past_add_exit(struct past *past, struct thread *thread, uint32_t switches, uint64_t time)
{
	struct period period = {};

	run_until(past, thread, switches - 1, time, &period);
	append(past, thread, &period, false, 0);
	end_thread(past, thread);
	if (past->command.pid && period.actor->key.pid == past->command.pid)
		past->command.last = thread->track;
}

static struct track *cpu_track(struct past *past, uint32_t cpu)
{
	while (past->cpus.len <= cpu)
		vec_push(&past->cpus, NULL);
	if (!past->cpus.at[cpu])
		past->cpus.at[cpu] = track_new(&past->tracks, past->start);
	return past->cpus.at[cpu];
}

static void occupy(struct past *past, struct track *track, uint64_t end, uint64_t interrupt_ns)
{
	const struct period period = { .kind = PERIOD_OCCUPANCY,
				       .end = end,
				       .interrupt_ns = interrupt_ns,
				       .site = track->rival };

	if (end <= track->end)
		return;
	walk_file(&past->walk, track, &period);
	track->end = end;
}

void past_add_turn(struct past *past, uint32_t cpu, struct site *rival, uint64_t time,
		   uint64_t idle_from, uint64_t interrupt_ns)
{
	struct track *track = cpu_track(past, cpu);
	uint64_t busy_ns;

	time = clamp(past, time, track->end);
	if (idle_from && idle_from < time) {
		idle_from = MAX(idle_from, track->end);
		busy_ns = portion(interrupt_ns, idle_from - track->end, MAX(time - track->end, 1));
		occupy(past, track, idle_from, busy_ns);
		interrupt_ns -= busy_ns;
		track->rival = past->cast.idle;
	}
	occupy(past, track, time, interrupt_ns);
	track->rival = rival;
}

void past_lose_cpus(struct past *past, uint64_t time)
{
	for (uint32_t cpu = 0; cpu < past->cpus.len; cpu++)
		if (past->cpus.at[cpu])
			past_add_turn(past, cpu, NULL, time, 0, 0);
}

/* What the waker did since its last event is unknown if it has left the CPU meanwhile. */
struct track *past_add_waking(struct past *past, struct thread *waker, uint32_t switches,
			      uint64_t time)
{
	if (misses_events(past, waker, switches)) {
		struct period period = {};

		run_until(past, waker, switches, time, &period);
		add_plain(past, waker, &period);
	}
	waker->track->woke_at = MAX(waker->track->woke_at, time);
	return waker->track;
}

static struct track *track_of_waker(struct past *past, const struct wait_event *event)
{
	return event->waker ?
		       past_add_waking(past, event->waker, event->waker_switches, event->woken) :
		       NULL;
}

static void note_object(const struct wait_event *event)
{
	const struct thread *thread = event->thread;
	uint64_t object = mix(event->object, thread->track->actor->key.pid);
	struct site *site = event->site->plain;

	site->last.waits++;
	site->last.shared_waits += site->last.object == object && site->last.tid != thread->tid;
	site->last.output_waits += event->for_output;
	site->last.object = object;
	site->last.tid = thread->tid;
}

/* Whether the thread may only have been disturbed: for a timer or a signal is not what it waits
 * for. */
static bool may_resume(const struct wait_event *event)
{
	const struct site *site = event->site;

	if (event->unended || site->kind == WAIT_SIGNAL || site->kind == WAIT_IDLE ||
	    !site->user->depth)
		return false;
	return event->interrupted ||
	       (event->root && event->root->kind == WAKER_TIMER && site->kind != WAIT_SLEEP);
}

/* Every signal to a process wakes those that poll one, also a signal that it is not for. */
static bool is_signalfd(const struct object *object)
{
	return object->name && streq(object->name, "anon_inode:[signalfd]");
}

/* A thread that has given others work in between was not just waiting, except for a lock. */
static bool resumes(const struct thread *thread, const struct wait_event *event,
		    const struct period *period)
{
	const struct site *paused = thread->paused.site, *site = event->site;
	bool for_lock = site->kind == WAIT_LOCK;

	/* A call that is restarted after a signal has another kernel stack, so maybe another kind.
	 */
	if (!paused ||
	    (paused != site && (paused->user != site->user || paused->name != site->name)))
		return false;
	/* To give up on one peer and try another is no false wakeup. */
	if (paused != site && paused->object && site->object && paused->plain == site->plain &&
	    !is_signalfd(paused->object))
		return false;
	if (!for_lock && (event->delivered || (event->root && event->root->kind == WAKER_NONE)))
		return false;
	return !period->run_unknown && thread->paused.ran_ns <= RESUME_WITHIN_NS &&
	       thread->track->draft.len < MOST_PAUSED_PERIODS;
}

static void add_blocked(struct past *past, const struct wait_event *event, struct period *period)
{
	struct thread *thread = event->thread;
	uint64_t since;

	if (!resumes(thread, event, period)) {
		if (thread->paused.site)
			settle(past, thread, 0);
		thread->paused.since = event->began;
	}
	since = MAX(thread->paused.since, past->start);
	period->site = event->site;
	period->root = event->root;
	period->waker = track_of_waker(past, event);
	if (event->site->kind == WAIT_LOCK)
		locks_explain(past, event, period, since);
	else if (!period->root && event->waker->of_kernel)
		workers_explain(past, event, period, since);
	else if (!period->root && period->counted)
		period->behind = track_serve(period->waker, period->site->plain, period->blocked,
					     period->woken);
	thread->job.track = NULL;
	if (event->site->kind == WAIT_IDLE)
		workers_note_idle(thread, period);
	note_object(event);
	/* The pieces of one wait all end as its last one does. */
	vec_each(piece, &thread->track->draft) {
		if (piece->kind != PERIOD_WAIT)
			continue;
		if (period->site->object && piece->site &&
		    piece->site->plain == period->site->plain)
			piece->site = period->site;
		piece->first = period->first;
		piece->root = period->root;
		piece->waker = period->waker;
		piece->behind = period->behind;
	}
	thread->paused.site = event->site;
	thread->paused.ran_ns = 0;
	append(past, thread, period, may_resume(event), event->unended ? thread->paused.since : 0);
}

static void add_birth(struct past *past, const struct wait_event *event)
{
	struct thread *thread = event->thread;
	struct track *track = thread->track;

	track->from = track->filed_to = track->end = clamp(past, event->began, past->start);
	track->before = track_of_waker(past, event);
	if (track->before)
		actor_inherit_title(track->actor, track->before->actor);
	thread->switches = event->switches - 1;
	thread->switches_known = true;
}

static void set_queue(struct past *past, const struct wait_event *event, struct period *period)
{
	period->limited = event->limit;
	if (event->limit)
		period->limit = event->limit;
	else
		period->cpu = cpu_track(past, event->queue_cpu);
}

void past_run_up_to(struct past *past, const struct wait_event *event)
{
	event->thread->track->traced = event->traced;
	past_add_sample(past, event->thread, event->switches - 1, event->began, NULL);
}

struct period past_open_period(struct past *past, const struct wait_event *event, uint64_t from)
{
	struct period period = { .end = event->ran,
				 .blocked = from,
				 .woken = event->site ? MAX(event->woken, from) : from,
				 .actor = event->thread->track->actor,
				 .site = event->site,
				 .root = event->root,
				 .waker = event->waker ? event->waker->track : NULL };

	set_queue(past, event, &period);
	return period;
}

void past_add_wait(struct past *past, const struct wait_event *event)
{
	struct thread *thread = event->thread;
	struct period period = {};

	if (event->is_new)
		add_birth(past, event);
	run_until(past, thread, event->switches - 1, event->began, &period);
	thread->switches = event->switches;
	thread->track->traced = event->traced;
	period.woken = event->site ? clamp(past, event->woken, period.blocked) : period.blocked;
	period.end = clamp(past, event->ran, period.woken);
	period.counted = event->counted;
	set_queue(past, event, &period);
	if (period.counted && period.blocked < period.woken)
		ledger_add_journalled(&past->ledger, event->site->plain,
				      period.woken - period.blocked);
	if (period.counted && period.woken < period.end)
		ledger_add_journalled(&past->ledger, runnable_site(&past->cast, &period),
				      period.end - period.woken);
	/* Until its exec, the command is not traced, and is still the process that started it. */
	if (!event->traced && thread->tid == past->command.pid)
		past->command.began = period.end;
	if (!event->site)
		thread->preempted_ns += period.end - period.woken;
	if (event->site)
		add_blocked(past, event, &period);
	else
		add_plain(past, thread, &period);
}

void past_add_ongoing(struct past *past, const struct wait_event *event)
{
	struct charge charge = { event->site, event->thread->track->actor, 0, event->began, 0 };
	struct thread *thread = event->thread;

	if (sites_agree(thread->paused.site, event->site) &&
	    (event->site->kind == WAIT_LOCK ||
	     (!event->delivered && event->ran - thread->paused.since < HOLD_BACK_NS))) {
		thread->listed_in = past->reports;
		charge.since = thread->paused.since;
	}
	note_object(event);
	ledger_announce(&past->ledger, &charge, event->root, thread->tid,
			event->ran - MAX(charge.since, past->start));
}

void past_report(struct past *past, uint64_t time, struct causes *causes, size_t hops)
{
	for (struct thread *thread = past->threads; thread; thread = thread->hh.next) {
		const struct track *track = thread->track;

		if (thread->listed_in != past->reports &&
		    (time >= past->end || time > track->end + RESUME_WITHIN_NS))
			settle(past, thread, 0);
		if (track->traced && track->actor)
			causes_add_running(causes, track->actor->key.comm, track->actor->key.pid,
					   thread->running_ns,
					   thread->running_ns + thread->preempted_ns);
		thread->running_ns = thread->preempted_ns = 0;
	}
	past->ledger.has_gaps = past->has_gaps;
	ledger_close(&past->ledger, causes, hops);
	past->reports++;
}
