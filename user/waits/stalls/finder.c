#include "waits/stalls/finder.h"

#include "base/util.h"

/* An absence is told as its one wait, if that leaves at most one part in so many. */
#define REST_OF_ABSENCE 10
/* Where records are missing for longer, the thread may have been home. */
#define BRIDGED_NS (5 * NS_PER_MS)
/* A thread that runs has had a sample within this time. */
#define SAMPLED_WITHIN_NS (100 * NS_PER_MS)
/* A thread that has not slept at home for so long may be passing there. */
#define BUSY_AFTER_NS (5 * NS_PER_MS)
#define NEVER UINT64_MAX

/* A wait, with the timeouts after which it was taken up again. */
struct stretch {
	struct site *site;
	uint64_t from, to;
};

/* The watch over one thread. */
struct vigil {
	uint32_t tid;
	struct thread *thread;
	struct haunts haunts;
	struct site *home; /* that it is away from; NULL if it is there, or has none */
	uint64_t left_at;
	uint64_t slept_until; /* at home; or anywhere, if it is away from none */
	struct stretch wait; /* the last, for as long as it may be taken up again */
	struct stretch longest; /* of this absence */
	uint64_t seen_at, look_at, looked_at;
	uint64_t told; /* the id of a stall that was told as ongoing, or 0 */
	uint64_t told_at;
	bool told_idle;
	uint8_t execs; /* the thread's, when it had these haunts */
	struct wakee woke; /* the last since it last waited */
	UT_hash_handle hh;
};

static uint64_t length_of(const struct stretch *stretch)
{
	return stretch->to - stretch->from;
}

static struct vigil *find_vigil(const struct stall_finder *finder, uint32_t tid)
{
	struct vigil *vigil;

	HASH_FIND_BYHASHVALUE(hh, finder->vigils, &tid, sizeof(tid), tid, vigil);
	return vigil;
}

void stall_finder_free(struct stall_finder *finder)
{
	hash_free(finder->vigils, free);
}

static void tell(struct stall_finder *finder, struct vigil *vigil, struct spell spell)
{
	spell.thread = vigil->thread;
	spell.id = vigil->told ?: ++finder->ids;
	vigil->told = spell.ongoing ? spell.id : 0;
	vigil->told_idle = spell.idle;
	vigil->told_at = spell.to;
	finder->found(finder->context, &spell);
}

static struct spell spell_of_wait(const struct stretch *wait)
{
	return (struct spell){
		.kind = STALL_WAIT, .from = wait->from, .to = wait->to, .site = wait->site
	};
}

/* `wait` is the one that may make up nearly all of it. */
static struct spell spell_of_absence(const struct stall_finder *finder, const struct vigil *vigil,
				     const struct stretch *wait, uint64_t to)
{
	uint64_t ns = to - vigil->left_at;

	if (length_of(wait) >= MAX(finder->min_ns, ns - ns / REST_OF_ABSENCE))
		return spell_of_wait(wait);
	return (struct spell){
		.kind = STALL_BUSY,
		.from = vigil->left_at,
		.to = to,
		.site = vigil->home,
		.unwatched_ns = MIN(MAX(finder->passes_from, vigil->left_at), to) - vigil->left_at,
	};
}

/* An absence may have been many short ones, unless passes were reported for most of it. */
static bool is_credible(const struct spell *spell)
{
	return spell->unwatched_ns <= (spell->to - spell->from) / 2;
}

static void note_business(struct stall_finder *finder, const struct vigil *vigil, uint64_t at)
{
	if (at > vigil->slept_until + BUSY_AFTER_NS)
		finder->passes_needed_at = MAX(finder->passes_needed_at, at);
}

/* Whether its long waits are parts of an absence, and are told when that ends. */
static bool is_away(const struct vigil *vigil)
{
	return vigil->home && home_is_established(vigil->home);
}

static void end_wait(struct stall_finder *finder, struct vigil *vigil)
{
	const struct stretch wait = vigil->wait;

	vigil->wait = (struct stretch){};
	if (length_of(&wait) < finder->min_ns)
		return;
	if (!is_away(vigil)) {
		tell(finder, vigil, spell_of_wait(&wait));
		vigil->left_at = MAX(vigil->left_at, wait.to);
	} else if (length_of(&wait) > length_of(&vigil->longest)) {
		vigil->longest = wait;
	}
}

static void tell_absence(struct stall_finder *finder, struct vigil *vigil, uint64_t to)
{
	const struct spell spell = spell_of_absence(finder, vigil, &vigil->longest, to);

	if (is_credible(&spell))
		tell(finder, vigil, spell);
	else if (vigil->longest.to)
		tell(finder, vigil, spell_of_wait(&vigil->longest));
	else
		finder->unseen++;
}

/* `home` is the one that it has come to, or NULL if it has exited. */
static void end_absence(struct stall_finder *finder, struct vigil *vigil, const struct site *home,
			uint64_t at)
{
	end_wait(finder, vigil);
	if (vigil->home && at >= vigil->left_at + finder->min_ns &&
	    (is_away(vigil) || home == vigil->home))
		tell_absence(finder, vigil, at);
	vigil->home = NULL;
	vigil->longest = (struct stretch){};
}

/* The homes of a program, such as a wrapper script, are not those of the one that it executes. */
static void begin_program(struct stall_finder *finder, struct vigil *vigil)
{
	end_absence(finder, vigil, NULL, vigil->seen_at);
	vigil->haunts = (struct haunts){ .since = vigil->seen_at };
	vigil->told = 0;
	vigil->execs = vigil->thread->execs;
}

static struct vigil *vigil_of(struct stall_finder *finder, struct thread *thread, bool is_new)
{
	struct vigil *vigil = find_vigil(finder, thread->tid);

	if (!vigil) {
		vigil = xnew(struct vigil);
		vigil->tid = thread->tid;
		HASH_ADD_BYHASHVALUE(hh, finder->vigils, tid, sizeof(vigil->tid), vigil->tid,
				     vigil);
	}
	if (!vigil->thread || is_new)
		*vigil = (struct vigil){ .tid = vigil->tid,
					 .thread = thread,
					 .execs = thread->execs,
					 .haunts.since = thread->track->from,
					 .seen_at = thread->track->from,
					 .slept_until = thread->track->from,
					 .hh = vigil->hh };
	/* A look at a thread may be older than its last entry. */
	if ((int8_t)(thread->execs - vigil->execs) > 0)
		begin_program(finder, vigil);
	return vigil;
}

static void leave(struct stall_finder *finder, struct vigil *vigil, struct site *home, uint64_t at)
{
	vigil->home = home_takes_work(home) ? home : NULL;
	vigil->left_at = MAX(at, finder->past->start);
}

static void pass(struct stall_finder *finder, struct vigil *vigil, struct site *home,
		 uint64_t first, uint64_t last)
{
	end_absence(finder, vigil, home, first);
	leave(finder, vigil, home, MAX(last, vigil->left_at));
}

static void plan_look(const struct stall_finder *finder, struct vigil *vigil, uint64_t seen_at)
{
	vigil->seen_at = MAX(vigil->seen_at, seen_at);
	vigil->look_at = vigil->seen_at + ONGOING_NS;
	if (vigil->home)
		vigil->look_at = MIN(vigil->look_at, vigil->left_at + finder->min_ns);
	if (length_of(&vigil->wait) >= finder->min_ns)
		vigil->look_at = MIN(vigil->look_at, vigil->wait.to + RESUME_WITHIN_NS);
}

/* Nothing is told of a time in which the thread may have been home, or in any wait. */
static void bridge_gap(struct stall_finder *finder, struct vigil *vigil)
{
	uint64_t from = vigil->seen_at, to = vigil->thread->unknown_until;

	if (to < from + BRIDGED_NS)
		return;
	end_wait(finder, vigil);
	if (vigil->longest.to)
		tell(finder, vigil, spell_of_wait(&vigil->longest));
	finder->unseen += to - (vigil->home ? MIN(vigil->left_at, from) : from) >= finder->min_ns;
	vigil->home = NULL;
	vigil->longest = (struct stretch){};
	vigil->told = 0;
	vigil->seen_at = to;
}

/*
 * Taking a job from a queue that is not empty needs no system call. But if the last thing that the
 * thread's jobs do is to wake their client, then each such wakeup ends one.
 */
static void note_reply(struct stall_finder *finder, const struct wait_event *event)
{
	struct vigil *waker = event->waker ? find_vigil(finder, event->waker->tid) : NULL;
	const struct wakee *reply;

	if (!waker || !event->site || event->root || event->site->kind == WAIT_LOCK)
		return;
	waker->woke = (struct wakee){ event->site->plain->key,
				      mix(event->object, event->thread->track->actor->key.pid) };
	if (!waker->home || !waker->home->on_futex || event->woken < waker->seen_at)
		return;
	reply = &waker->home->habits.reply;
	if (reply->site != waker->woke.site && reply->object != waker->woke.object)
		return;
	pass(finder, waker, waker->home, event->woken, event->woken);
	plan_look(finder, waker, 0);
}

/* What was told as a stall is not taken for an idle wait when it ends. */
static struct site *home_of(struct vigil *vigil, const struct visit *visit)
{
	struct site *home = haunts_judge(&vigil->haunts, visit);

	return vigil->told && !vigil->told_idle && !vigil->home ? NULL : home;
}

static void wait_at_home(struct stall_finder *finder, struct vigil *vigil, struct site *home,
			 const struct wait_event *event)
{
	struct spell idle = spell_of_wait(&(struct stretch){
		event->site, event->began ?: finder->past->start, event->woken });

	end_absence(finder, vigil, home, event->began);
	idle.idle = true;
	idle.doubtful = home_is_doubtful(home);
	if (idle.to >= idle.from + finder->min_ns) {
		finder->idle_waits++;
		tell(finder, vigil, idle);
	}
	home->habits.reply = vigil->woke;
	leave(finder, vigil, home, event->woken);
	vigil->wait = (struct stretch){ NULL, vigil->left_at, MAX(event->ran, vigil->left_at) };
	end_wait(finder, vigil);
}

static void wait_elsewhere(struct stall_finder *finder, struct vigil *vigil,
			   const struct wait_event *event)
{
	const struct thread *thread = event->thread;
	uint64_t from = (event->site ? thread->paused.since : event->began) ?: finder->past->start;

	if (!event->site && thread->paused.site && event->ran < from + finder->min_ns)
		return;
	if (from != vigil->wait.from || !event->site)
		end_wait(finder, vigil);
	/* Its earlier pieces were spent at home, or have been told. */
	if (!vigil->wait.to && event->began)
		from = event->began;
	vigil->wait =
		(struct stretch){ event->site, vigil->wait.from ?: from, MAX(event->ran, from) };
	if (!thread->paused.site || !event->site)
		end_wait(finder, vigil);
}

void stall_finder_wait(struct stall_finder *finder, const struct visit *visit)
{
	const struct wait_event *event = visit->event;
	struct vigil *vigil;
	struct site *home;

	note_reply(finder, event);
	if (!event->traced)
		return;
	vigil = vigil_of(finder, event->thread, event->is_new);
	bridge_gap(finder, vigil);
	home = home_of(vigil, visit);
	haunts_learn(&vigil->haunts, visit, home, finder->min_ns);
	if (home)
		wait_at_home(finder, vigil, home, event);
	else
		wait_elsewhere(finder, vigil, event);
	if (event->site)
		vigil->woke = (struct wakee){};
	/* To be preempted is no work, and so brings a thread no nearer to its home. */
	if (!event->site)
		vigil->slept_until +=
			event->ran - MIN(MAX(event->began, vigil->slept_until), event->ran);
	else if (home || !vigil->home)
		vigil->slept_until = event->ran;
	note_business(finder, vigil, event->ran);
	plan_look(finder, vigil, event->ran);
}

void stall_finder_sample(struct stall_finder *finder, struct thread *thread)
{
	struct vigil *vigil;

	if (!thread->track->traced)
		return;
	vigil = vigil_of(finder, thread, false);
	bridge_gap(finder, vigil);
	if (!thread->paused.site)
		end_wait(finder, vigil);
	note_business(finder, vigil, thread->track->end);
	plan_look(finder, vigil, thread->track->end);
}

void stall_finder_exit(struct stall_finder *finder, struct thread *thread)
{
	struct vigil *vigil = find_vigil(finder, thread->tid);

	if (!vigil)
		return;
	if (thread->execs != vigil->execs)
		begin_program(finder, vigil);
	bridge_gap(finder, vigil);
	end_absence(finder, vigil, NULL, thread->track->end);
	HASH_DEL(finder->vigils, vigil);
	free(vigil);
}

void stall_finder_passes(struct stall_finder *finder, struct thread *thread, uint32_t spot,
			 bool in_epoll, uint64_t first, uint64_t last)
{
	struct vigil *vigil = vigil_of(finder, thread, false);
	const struct site loop = { .stance = STANCE_BLOCKED,
				   .kind = WAIT_POLL,
				   .name = thread->track->actor->role };
	struct site *home;

	bridge_gap(finder, vigil);
	home = haunts_pass(&vigil->haunts, spot,
			   in_epoll && !vigil->home ? cast_site(&finder->past->cast, &loop) : NULL,
			   last);
	if (home)
		pass(finder, vigil, home, first, last);
	plan_look(finder, vigil, thread->track->end);
}

tid_list stall_finder_overdue(const struct stall_finder *finder, uint64_t now)
{
	tid_list tids = {};

	for (const struct vigil *vigil = finder->vigils; vigil; vigil = vigil->hh.next)
		if (vigil->look_at <= now)
			vec_push(&tids, vigil->tid);
	return tids;
}

/* Of a stall that began at `from`, and has been told as ongoing. */
static uint64_t next_telling(const struct stall_finder *finder, const struct vigil *vigil,
			     uint64_t from)
{
	if (!finder->tells_again || vigil->told_idle)
		return NEVER;
	return vigil->told_at + stall_told_again_after(vigil->told_at - MIN(from, vigil->told_at));
}

/* Tells it if it is due, and else plans the look at which it will be. */
static void consider_ongoing(struct stall_finder *finder, struct vigil *vigil, struct spell spell,
			     bool last)
{
	uint64_t due = spell.from + (last ? finder->min_ns : MAX(finder->min_ns, ONGOING_NS));

	spell.ongoing = true;
	if (!is_credible(&spell)) {
		finder->unseen += last && spell.to >= due;
		vigil->look_at = spell.to + ONGOING_NS;
		return;
	}
	if (spell.to >= due &&
	    (!vigil->told || last || spell.to >= next_telling(finder, vigil, spell.from)))
		tell(finder, vigil, spell);
	vigil->look_at = vigil->told ? next_telling(finder, vigil, spell.from) : due;
}

void stall_finder_waiting(struct stall_finder *finder, const struct visit *visit, bool last)
{
	const struct wait_event *event = visit->event;
	struct vigil *vigil = vigil_of(finder, event->thread, event->is_new);
	struct stretch wait = { event->site, event->began ?: finder->past->start, event->ran };
	struct spell spell;
	struct site *home;

	bridge_gap(finder, vigil);
	vigil->looked_at = event->ran;
	home = home_of(vigil, visit);
	if (home) {
		end_absence(finder, vigil, home, event->began);
	} else if (event->site && vigil->wait.site &&
		   event->site->plain == vigil->wait.site->plain &&
		   event->began <= vigil->wait.to + RESUME_WITHIN_NS) {
		wait.from = vigil->wait.from;
	} else {
		end_wait(finder, vigil);
	}
	wait.to = MAX(wait.to, wait.from);
	spell = is_away(vigil) ?
			spell_of_absence(finder, vigil, &wait, MAX(wait.to, vigil->left_at)) :
			spell_of_wait(&wait);
	spell.open = event;
	spell.open_from = wait.from;
	spell.idle = home;
	consider_ongoing(finder, vigil, spell, last);
}

void stall_finder_running(struct stall_finder *finder, uint64_t now, bool last)
{
	for (struct vigil *vigil = finder->vigils; vigil; vigil = vigil->hh.next) {
		if ((vigil->look_at > now && !last) || vigil->looked_at >= now)
			continue;
		if (last || now > vigil->wait.to + RESUME_WITHIN_NS)
			end_wait(finder, vigil);
		/* Later entries than the look may have come, and the past has all up to those. */
		if (vigil->seen_at + SAMPLED_WITHIN_NS < now)
			vigil->look_at = now + ONGOING_NS;
		else if (is_away(vigil) && vigil->seen_at > vigil->left_at)
			consider_ongoing(finder, vigil,
					 spell_of_absence(finder, vigil, &(struct stretch){},
							  vigil->seen_at),
					 last);
	}
}

uint64_t stall_finder_horizon(struct stall_finder *finder)
{
	uint64_t earliest = NEVER;
	struct vigil *vigil, *next;

	HASH_ITER(hh, finder->vigils, vigil, next) {
		/* The past is about to forget a thread that has ended. */
		if (vigil->thread->track->ended) {
			HASH_DEL(finder->vigils, vigil); /* NOLINT(clang-analyzer-unix.Malloc) */
			free(vigil);
			continue;
		}
		earliest = MIN(earliest, vigil->home ? vigil->left_at : NEVER);
		earliest = MIN(earliest, vigil->wait.to ? vigil->wait.from : NEVER);
	}
	return earliest;
}

void stall_finder_mark(const struct stall_finder *finder)
{
	for (const struct vigil *vigil = finder->vigils; vigil; vigil = vigil->hh.next) {
		haunts_mark(&vigil->haunts);
		site_mark(vigil->home);
		site_mark(vigil->wait.site);
		site_mark(vigil->longest.site);
	}
}
