#include "waits/stalls/teller.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "out/formats.h"
#include "waits/stalls/account.h"
#include "waits/stalls/lanes.h"

/* So many stalls are explained at once, and then one in each STALL_EVERY_NS. */
#define STALLS_AT_ONCE 1000
#define STALL_EVERY_NS (20 * NS_PER_MS)
#define BLAME_EVERY_NS NS_PER_MS

#define MOST_CAUSES 64
#define CAUSES_IN_HISTORY 8

static const struct loss_kind stalls_not_told = {
	"stalls_not_told",
	"stalls came too fast to explain each, so these are only counted in the summary; none was "
	"among the longest, and a higher -m, or --min-stall, leaves fewer",
};

static const struct loss_kind stalls_unseen = {
	"stalls_unseen",
	"records are missing for stretches as long as a stall, so there may have been so many "
	"more; give bpfprof a free CPU, or the agent a higher --max-overhead",
};

static bool take_allowance(struct stall_teller *self, uint64_t now)
{
	if (self->log->only_keeps || self->spent_to > now + (STALLS_AT_ONCE - 1) * STALL_EVERY_NS)
		return false;
	self->spent_to = MAX(self->spent_to, now) + STALL_EVERY_NS;
	return true;
}

static void count(struct stall_teller *self, const struct spell *spell)
{
	struct actor *actor = spell->thread->track->actor;
	const struct site *site =
		spell->site ? spell->site->plain :
			      actor_site(&self->finder.past->cast, actor, STANCE_QUEUED);

	if (spell->ongoing && !self->last)
		return;
	stall_tally_add(&self->tally,
			&(struct stall_place){ mix(site->key, spell->kind), spell->kind, site->kind,
					       actor->role, site->function, site->user },
			spell->to - spell->from);
}

/* Holders are looked for once for all the stalls that one look at the threads has found. */
static struct site *root_of_hang(struct stall_teller *self, const struct wait_event *open)
{
	const struct thread *thread = open->thread;

	if (!self->hangs || !open->unended)
		return NULL;
	if (self->surveyed_at != open->ran && !self->error)
		self->error = hangs_look(self->hangs, open->ran, false);
	self->surveyed_at = open->ran;
	return hangs_root(self->hangs, thread->track->actor->key.pid, thread->tid, open->switches);
}

static void explain(struct stall_teller *self, const struct spell *spell, struct stall *stall)
{
	const struct actor *actor = spell->thread->track->actor;
	struct site *hung = spell->open ? root_of_hang(self, spell->open) : NULL;

	*stall = (struct stall){ .id = spell->id,
				 .kind = spell->kind,
				 .start_ns = spell->from,
				 .duration_ns = spell->to - spell->from,
				 .unwatched_ns = spell->unwatched_ns,
				 .ongoing = spell->ongoing,
				 .idle = spell->idle,
				 .cut_short = spell->to == spell->thread->lost_sight_at,
				 .comm = actor->key.comm,
				 .title = actor->title,
				 .cgroup = actor->cgroup,
				 .pid = actor->key.pid,
				 .tid = spell->thread->tid };
	if (spell->kind == STALL_BUSY) {
		stall->home.words = home_words(spell->site);
		stall->home.function = spell->site->function;
		stall->home.user = spell->site->user;
	}
	stall_account(self->finder.past, spell, hung, stall);
	if (hung)
		hangs_report_deadlock_behind(self->hangs, hung, &stall->causes);
}

static void on_spell(void *context, const struct spell *spell)
{
	cleanup_with(stall_free) struct stall stall = {};
	struct stall_teller *self = context;

	if (spell->doubtful) {
		explain(self, spell, &stall);
		stall.idle = !stall_is_held_up(&stall);
		self->finder.idle_waits -= !stall.idle;
	} else {
		stall.idle = spell->idle;
	}
	if (!stall.idle)
		count(self, spell);
	else if (!self->tells_idle)
		return;
	if (!take_allowance(self, spell->to) &&
	    (stall.idle || !stall_log_would_keep(self->log, spell->to - spell->from))) {
		self->not_told++;
		return;
	}
	if (!stall.id)
		explain(self, spell, &stall);
	stall_draw_lanes(self->finder.past, spell, &stall);
	stall_log_add(self->log,
		      stall_json(&stall, stall_log_clock(self->log),
				 self->log->only_keeps ? CAUSES_IN_HISTORY : MOST_CAUSES));
}

struct stall_teller *stall_teller_new(struct past *past, struct hangs *hangs, struct stall_log *log,
				      uint64_t min_ns, bool tells_idle)
{
	struct stall_teller *self = xnew(struct stall_teller);

	self->finder = (struct stall_finder){
		.past = past, .min_ns = min_ns, .found = on_spell, .context = self
	};
	self->hangs = hangs;
	self->log = log;
	self->tells_idle = tells_idle;
	past->cast.samples_by_stack = true;
	return self;
}

void stall_teller_free(struct stall_teller *self)
{
	if (!self)
		return;
	stall_finder_free(&self->finder);
	stall_tally_clear(&self->tally);
	free(self);
}

void stall_teller_wait(struct stall_teller *self, const struct visit *visit)
{
	const struct wait_event *event = visit->event;

	if (event->traced && event->waker && !event->waker->track->traced &&
	    event->ran >= self->blamed_at + BLAME_EVERY_NS) {
		self->blamed_at = event->ran;
		blame_for_wait(self->finder.past, event);
	}
	stall_finder_wait(&self->finder, visit);
}

void stall_teller_restart(struct stall_teller *self, struct report *report)
{
	report_add_loss(report, &stalls_not_told, self->not_told);
	report_add_loss(report, &stalls_unseen, self->finder.unseen);
	self->not_told = self->finder.unseen = self->finder.idle_waits = 0;
	stall_tally_clear(&self->tally);
}

void stall_teller_report(struct stall_teller *self, struct report *report)
{
	stall_tally_sort(&self->tally);
	stall_log_summarise(self->log, &self->tally, self->finder.idle_waits, report);
	report->fault |= self->tally.count > 0;
	stall_teller_restart(self, report);
}
