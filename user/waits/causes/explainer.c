#include "waits/causes/explainer.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "waits/causes/caveats.h"
#include "waits/causes/path.h"
#include "waits/causes/tidy.h"
#include "waits/causes/workers.h"
#include "waits/goroutines.h"

#define BUDGET_BYTES (24U << 20)
#define SMALL_BUDGET_BYTES (12U << 20)
#define AGENT_BUDGET_BYTES (6U << 20)
#define AGENT_HORIZON_NS (30 * NS_PER_S)
/* A path needs the detail of the whole run. */
#define PATH_BUDGET_BYTES (256U << 20)
/* JIT code may be renamed, and a file that could not be read may come back. */
#define RENAME_EVERY_NS NS_PER_S
/* The kernel's TASK_INTERRUPTIBLE and TASK_NEW. */
#define STATE_INTERRUPTIBLE 0x1
#define STATE_NEW 0x800

struct under_way {
	uint32_t tid;
	struct journal_entry entry;
	UT_hash_handle hh;
};

static void blame(void *context, uint32_t pid)
{
	reach_blame(context, pid);
}

struct explainer *explainer_new(const struct explainer_settings *settings, struct wait_feed *feed)
{
	struct explainer *self = xnew(struct explainer);

	self->settings = *settings;
	self->feed = feed;
	past_init(&self->past, 0, settings->command ? PATH_BUDGET_BYTES : BUDGET_BYTES);
	self->past.command.pid = settings->command;
	self->past.ledger.hist = settings->hist;
	self->past.ledger.by_process = settings->beside_profile;
	self->past.blame = blame;
	self->past.context = &self->settings.reach;
	sites_init(&self->sites, &self->past.cast, feed->namer, feed->copies);
	if (settings->looker)
		self->past.ledger.hangs = self->past.stall_ledger.hangs = self->hangs =
			hangs_new(settings->looker, &self->sites);
	return self;
}

void explainer_free(struct explainer *self)
{
	if (!self)
		return;
	explainer_drop_listed(self);
	stall_teller_free(self->stalls);
	causes_clear(&self->causes);
	past_free(&self->past);
	hangs_free(self->hangs);
	free(self);
}

void explainer_begin_at(struct explainer *self, uint64_t start_ns)
{
	self->past.start = self->past.now = start_ns;
}

void explainer_note_cgroup(struct explainer *self, struct actor *actor, uint64_t id)
{
	if (id && id != actor->cgroup_id)
		actor_set_cgroup(&self->past.cast, actor, id,
				 cgroup_path(&self->feed->namer->cgroups, id));
}

static struct thread *thread_of(struct explainer *self, const struct journal_entry *entry)
{
	const struct sleeper *sleeper = &entry->sleeper;
	struct thread *thread = past_find(&self->past, sleeper->tid);
	const struct actor_key *known = thread ? &thread->track->actor->key : NULL;

	if (!known || sleeper->state == STATE_NEW || known->incarnation != entry->incarnation ||
	    memcmp(known->comm, sleeper->comm, COMM_SIZE) != 0)
		thread = past_thread(&self->past,
				     &(struct identity){ .actor = actor_key_of(
								 sleeper->pid, sleeper->tid,
								 entry->incarnation, sleeper->comm),
							 .tid = sleeper->tid,
							 .is_new = sleeper->state == STATE_NEW });
	thread->of_kernel = entry->flags & ENTRY_OF_KERNEL;
	thread->execs = entry->execs;
	explainer_note_cgroup(self, thread->track->actor, sleeper->cgroup);
	return thread;
}

/* A waker may have taken another name since its last entry, or have had none yet. */
static struct thread *waker_of(struct explainer *self, const struct journal_entry *entry)
{
	const struct waker *waker = &entry->waker;
	struct thread *known = past_find(&self->past, waker->tid);
	const struct actor *actor = known ? known->track->actor : NULL;
	struct thread *thread;

	if (known &&
	    (known->track->ended || (int32_t)(known->switches - entry->waker_switches) > 0 ||
	     memcmp(actor->key.comm, waker->name, COMM_SIZE) == 0))
		return known;
	thread = past_thread(
		&self->past,
		&(struct identity){ .actor = actor_key_of(waker->pid, waker->tid,
							  entry->waker_incarnation, waker->name),
				    .tid = waker->tid });
	if (actor)
		explainer_note_cgroup(self, thread->track->actor, actor->cgroup_id);
	return thread;
}

static struct wait_event event_of(struct explainer *self, const struct journal_entry *entry)
{
	const struct sleeper *sleeper = &entry->sleeper;
	struct wait_event event = {
		.thread = thread_of(self, entry),
		.switches = entry->switches,
		.began = entry->began,
		.woken = MIN(entry->runnable ?: entry->ran, entry->ran),
		.ran = entry->ran,
		.object = entry->argument,
		.waker_switches = entry->waker_switches,
		.limit = root_of_limit(&self->sites, entry),
		.queue_cpu = entry->queue_cpu,
		.counted = entry->flags & ENTRY_COUNTED && !self->settings.only_stalls,
		.traced = entry->flags & ENTRY_TRACED,
		.is_new = sleeper->state == STATE_NEW,
		.interrupted = entry->flags & ENTRY_SIGNALLED,
		.delivered = entry->flags & ENTRY_DELIVERED,
		.for_output = entry->flags & ENTRY_FOR_OUTPUT,
		.unended = entry->waker.source == WAKE_NOT_YET,
	};

	if (!sleeper->state)
		return event;
	if (!event.is_new) {
		event.site = site_of_wait(&self->sites, event.thread->track->actor, entry);
		event.root = root_of_waker(&self->sites, entry);
	}
	if (entry->waker.source == WAKE_TIMER && entry->waker.tid)
		event.holder = past_find(&self->past, entry->waker.tid);
	if (entry->waker.tid && (!event.root || entry->flags & ENTRY_KILLED) &&
	    !(entry->flags & ENTRY_BY_OBSERVER))
		event.waker = waker_of(self, entry);
	return event;
}

static void add_turn(struct explainer *self, const struct journal_entry *entry, struct actor *actor)
{
	if (entry->cpu != NO_CPU)
		past_add_turn(&self->past, entry->cpu, actor_as_rival(&self->past.cast, actor),
			      entry->ran, entry->idle_from, entry->interrupt_ns);
}

static void add_stranger(struct explainer *self, const struct journal_entry *entry)
{
	const struct sleeper *sleeper = &entry->sleeper;
	const struct actor_key key =
		actor_key_of(sleeper->pid, sleeper->tid, entry->incarnation, sleeper->comm);

	add_turn(self, entry, cast_actor(&self->past.cast, &key));
}

static struct visit visit_of(const struct wait_event *event, const struct journal_entry *entry)
{
	return (struct visit){ event, entry->spot, entry->sleeper.state & STATE_INTERRUPTIBLE };
}

static void add_wait(struct explainer *self, const struct journal_entry *entry)
{
	struct under_way *listed = hash_find(self->under_way, &entry->sleeper.tid);
	struct wait_event event = event_of(self, entry);

	/* If the last report has summed this wait, the hook that ended it counted nothing. */
	if (listed && (int32_t)(entry->switches - listed->entry.switches) >= 0) {
		event.counted |= entry->switches == listed->entry.switches &&
				 self->past.end != UINT64_MAX &&
				 listed->entry.flags & ENTRY_COUNTED;
		HASH_DEL(self->under_way, listed);
		free(listed);
	}
	if (entry->flags & ENTRY_CUT_SHORT)
		event.thread->lost_sight_at = entry->ran;
	add_turn(self, entry, event.thread->track->actor);
	past_add_wait(&self->past, &event);
	if (self->stalls) {
		const struct visit visit = visit_of(&event, entry);

		stall_teller_wait(self->stalls, &visit);
	}
}

static void add_exit(struct explainer *self, const struct journal_entry *entry)
{
	struct thread *thread = thread_of(self, entry);

	past_add_exit(&self->past, thread, entry->switches, entry->ran);
	if (self->stalls)
		stall_finder_exit(&self->stalls->finder, thread);
}

static void add_sample(struct explainer *self, const struct journal_entry *entry)
{
	struct thread *thread = thread_of(self, entry);

	thread->track->traced = entry->flags & ENTRY_TRACED;
	past_add_sample(&self->past, thread, entry->switches, entry->ran,
			site_of_sleeper(&self->sites, thread->track->actor, &entry->sleeper));
	if (self->hangs)
		hangs_note_sample(self->hangs, entry);
	if (self->stalls)
		stall_finder_sample(&self->stalls->finder, thread);
	copies_release(self->feed->copies, entry->sleeper.user_stack);
}

/* The thread ran until the last of them, which the past has to know if a stall ends there. */
static void add_passes(struct explainer *self, const struct journal_entry *entry)
{
	struct thread *thread = thread_of(self, entry);

	past_add_sample(&self->past, thread, entry->switches, entry->runnable, NULL);
	stall_finder_passes(&self->stalls->finder, thread, entry->spot,
			    entry->flags & ENTRY_IN_EPOLL, entry->began, entry->runnable);
}

/* A giver that has exited long ago is forgotten, and the worker's wakeup has to do instead. */
static void add_job(struct explainer *self, const struct journal_entry *entry)
{
	struct job_event event = {
		.waiter = thread_of(self, entry),
		.worker = past_find(&self->past, entry->argument),
		.switches = entry->switches,
		.began = entry->began,
		.given = entry->runnable,
		.root = root_of_waker(&self->sites, entry),
		.giver_switches = entry->waker_switches,
	};

	if (!event.root && past_find(&self->past, entry->waker.tid))
		event.giver = waker_of(self, entry);
	if (event.worker && (event.root || event.giver))
		workers_note_job(&self->past, &event);
}

void explainer_receive(void *context, const struct journal_entry *entry)
{
	struct explainer *self = context;

	if (entry->kind == ENTRY_GAP)
		past_add_turn(&self->past, entry->cpu, NULL, entry->ran, entry->idle_from,
			      entry->interrupt_ns);
	else if (entry->kind == ENTRY_STRANGER ||
		 (entry->kind == ENTRY_WAIT && !entry->sleeper.tid))
		add_stranger(self, entry);
	else if (entry->kind == ENTRY_WAIT)
		add_wait(self, entry);
	else if (entry->kind == ENTRY_EXIT)
		add_exit(self, entry);
	else if (entry->kind == ENTRY_PASSES)
		add_passes(self, entry);
	else if (entry->kind == ENTRY_JOB)
		add_job(self, entry);
	else
		add_sample(self, entry);
}

void explainer_receive_title(struct explainer *self, const struct title_record *record)
{
	const struct actor_key key =
		actor_key_of(record->pid, record->tid, record->incarnation, record->comm);
	char *text = xcalloc(sizeof(record->text) + 1, 1);
	size_t length = sizeof(record->text);
	struct actor *actor;

	while (length && (!record->text[length - 1] || record->text[length - 1] == ' '))
		length--;
	for (size_t i = 0; i < length; i++)
		text[i] = (char)(record->text[i] ?: ' ');
	if (!length)
		return free(text);
	actor = cast_actor(&self->past.cast, &key);
	/* Its first entry may be yet to be read. */
	actor_mark(actor);
	free(actor->title);
	actor->title = text;
}

void explainer_receive_listed(struct explainer *self, const struct journal_entry *entry)
{
	struct under_way *listed = hash_find(self->under_way, &entry->sleeper.tid);

	wait_namer_keep_wait(self->feed->namer, &entry->sleeper, &entry->waker);
	copies_keep(self->feed->copies, entry->sleeper.user_stack);
	if (!listed) {
		listed = xnew(struct under_way);
		listed->tid = entry->sleeper.tid;
		hash_add(self->under_way, tid, listed);
	}
	listed->entry = *entry;
}

void explainer_drop_listed(struct explainer *self)
{
	hash_free(self->under_way, free);
}

void explainer_tend(struct explainer *self, bool has_gaps)
{
	self->past.has_gaps = has_gaps;
	ledger_condense(&self->past.ledger);
	if (self->past.now - self->named_ns < RENAME_EVERY_NS)
		return;
	self->named_ns = self->past.now;
	sites_forget(&self->sites);
}

bool explainer_is_full(const struct explainer *self)
{
	return past_is_full(&self->past);
}

static void mark_held(void *context)
{
	const struct explainer *self = context;

	sites_mark(&self->sites);
	if (self->stalls)
		stall_finder_mark(&self->stalls->finder);
}

void explainer_tidy(struct explainer *self, uint64_t listed_at)
{
	uint64_t horizon = listed_at;

	for (const struct under_way *listed = self->under_way; listed; listed = listed->hh.next)
		if (listed->entry.flags & ENTRY_TRACED)
			horizon = MIN(horizon, listed->entry.began);
	explainer_drop_listed(self);
	if (self->stalls)
		horizon = MIN(stall_finder_horizon(&self->stalls->finder), horizon);
	past_tidy(&self->past, horizon, mark_held, self);
}

/* A stall that ends while the probes are being detached is told whole. */
void explainer_end_at(struct explainer *self, uint64_t end_ns)
{
	if (!self->stalls)
		self->past.end = end_ns;
}

/* The last report has had the feed count it already. */
static bool hides(struct explainer *self, const struct journal_entry *entry,
		  const struct report *report)
{
	struct wait_sums sums = { .count = 1, .blocked_ns = report->end_ns - report->start_ns };

	if (!self->feed->hide_sleepers || entry->began > self->past.start ||
	    entry->waker.source != WAKE_NOT_YET || !(entry->flags & ENTRY_COUNTED))
		return false;
	if (!report->last)
		wait_sums_add(&self->feed->slept_throughout, &sums);
	return true;
}

/* Whether the journal has had its end since. */
static bool is_over(struct explainer *self, const struct journal_entry *listed)
{
	const struct thread *thread = past_find(&self->past, listed->sleeper.tid);

	return thread && thread->switches_known && listed->sleeper.state != STATE_NEW &&
	       (int32_t)(listed->switches - thread->switches) <= 0;
}

/* Each hung wait has a root of its own, by whose number its row gets its hops. */
static struct wait_event event_of_listed(struct explainer *self, const struct journal_entry *entry)
{
	const struct sleeper *sleeper = &entry->sleeper;
	struct wait_event event = event_of(self, entry);

	if (self->hangs && event.site && event.unended)
		event.root = hangs_root(self->hangs, sleeper->pid, sleeper->tid, entry->switches) ?:
				     event.root;
	return event;
}

static void add_listed(struct explainer *self, const struct report *report)
{
	for (const struct under_way *listed = self->under_way; listed; listed = listed->hh.next) {
		const struct journal_entry *entry = &listed->entry;
		struct wait_event event;

		if (!(entry->flags & ENTRY_COUNTED) || hides(self, entry, report) ||
		    is_over(self, entry))
			continue;
		if (self->past.end != UINT64_MAX) {
			event = event_of_listed(self, entry);
			past_add_wait(&self->past, &event);
		} else if (entry->waker.source == WAKE_NOT_YET) {
			event = event_of_listed(self, entry);
			/* One that is new, or was preempted just now, is blocked nowhere. */
			if (event.site)
				past_add_ongoing(&self->past, &event);
		}
	}
	explainer_drop_listed(self);
}

void explainer_watch_stalls(struct explainer *self, struct stall_log *log, bool tells_idle)
{
	self->past.budget = SMALL_BUDGET_BYTES;
	if (self->settings.beside_profile) {
		self->past.budget = AGENT_BUDGET_BYTES;
		self->past.coarsest_ratio = 2;
		self->past.longest_ns = AGENT_HORIZON_NS;
	}
	self->stalls = stall_teller_new(&self->past, self->hangs, log, log->min_ns, tells_idle);
	self->stalls->finder.tells_again = self->settings.beside_profile;
}

void explainer_look_for_stalls(struct explainer *self, uint64_t listed_at, bool last)
{
	struct under_way *all = take_ptr(self->under_way);

	self->stalls->last = last;
	for (const struct under_way *listed = all; listed; listed = listed->hh.next) {
		const struct journal_entry *entry = &listed->entry;
		struct wait_event event;
		struct visit visit;

		if (!(entry->flags & ENTRY_TRACED) || is_over(self, entry) ||
		    entry->sleeper.state == STATE_NEW || entry->began > listed_at)
			continue;
		event = event_of(self, entry);
		past_run_up_to(&self->past, &event);
		visit = visit_of(&event, entry);
		stall_finder_waiting(&self->stalls->finder, &visit, last);
	}
	hash_free(all, free);
	stall_finder_running(&self->stalls->finder, listed_at, last);
}

void explainer_report_causes(struct explainer *self, struct causes *causes, struct report *report)
{
	add_listed(self, report);
	past_report(&self->past, report->end_ns, causes, self->settings.hops);
	if (self->settings.goroutines) {
		goroutines_to_causes(self->settings.goroutines, causes, report);
		goroutines_restart(self->settings.goroutines, report);
	}
	if (report->last && self->settings.command)
		path_find(&self->past, causes);
	if (self->hangs)
		hangs_report_deadlocks(self->hangs, causes);
	report->fault |= causes->deadlocks.len > 0;
	causes_end_at(causes, report->end_ns);
	causes_rank(causes, report->end_ns - report->start_ns, self->settings.top);
	report->causes = causes;
	add_caveats(report, self->summed_waits);
}

void explainer_report(struct explainer *self, struct report *report)
{
	if (self->stalls) {
		explainer_look_for_stalls(self, report->end_ns, report->last);
		stall_teller_report(self->stalls, report);
	} else {
		causes_clear(&self->causes);
		explainer_report_causes(self, &self->causes, report);
	}
	cut_stacks_report(&self->cut, self->summed_ns, report);
	self->summed_ns = self->summed_waits = 0;
}
