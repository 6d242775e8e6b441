#include "waits/causes/explainer.h"

#include "base/util.h"
#include "out/style.h"
#include "waits/causes/path.h"
#include "waits/causes/tidy.h"

#define BUDGET_BYTES (24U << 20)
/* A path needs the detail of the whole run. */
#define PATH_BUDGET_BYTES (256U << 20)
/* JIT code may be renamed, and a file that could not be read may come back. */
#define RENAME_EVERY_NS NS_PER_S
/* The kernel's TASK_NEW. */
#define STATE_NEW 0x800

static const struct loss_kind records_lost = {
	"records_lost_ns",
	"nanoseconds of waiting are counted but not explained, as the kernel's events or the "
	"journal's entries are missing; give bpfprof a free CPU, or trace again",
};

static const struct loss_kind estimated = {
	"causes_estimated_ns",
	"nanoseconds of long waits began among detail that had been summed to save memory, and "
	"were "
	"divided as the time around them was; nothing to do unless they are many",
};

static const struct loss_kind hops_left_out = {
	"hops_left_out_ns",
	"nanoseconds of waiting have their root but not every thread on the way to it, as chains "
	"were "
	"too long or too many; trace the threads in between to see those",
};

static const struct loss_kind path_unknown = {
	"path_unknown_ns",
	"nanoseconds of the critical path have no state, as their records were lost or had been "
	"summed to save memory; trace a smaller part of the job",
};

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
	self->past.blame = blame;
	self->past.context = &self->settings.reach;
	sites_init(&self->sites, &self->past.cast, feed->namer, feed->copies);
	if (settings->looker)
		self->past.ledger.hangs = self->hangs = hangs_new(settings->looker, &self->sites);
	return self;
}

void explainer_free(struct explainer *self)
{
	if (!self)
		return;
	explainer_drop_listed(self);
	causes_clear(&self->causes);
	past_free(&self->past);
	hangs_free(self->hangs);
	free(self);
}

void explainer_begin_at(struct explainer *self, uint64_t start_ns)
{
	self->past.start = self->past.now = start_ns;
}

static void note_cgroup(struct explainer *self, struct actor *actor, uint64_t id)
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
	note_cgroup(self, thread->track->actor, sleeper->cgroup);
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
		note_cgroup(self, thread->track->actor, actor->cgroup_id);
	return thread;
}

/* Each hung wait has a root of its own, by whose number its row gets its hops. */
static struct site *root_of(struct explainer *self, const struct journal_entry *entry)
{
	struct site hung = { .stance = STANCE_ROOT,
			     .kind = WAKER_NONE,
			     .name = CAUSE_STILL_BLOCKED };

	if (self->hangs && entry->waker.source == WAKE_NOT_YET)
		hung.pid = hangs_number_of(self->hangs, entry);
	return hung.pid ? cast_site(&self->past.cast, &hung) : root_of_waker(&self->sites, entry);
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
		.counted = entry->flags & ENTRY_COUNTED,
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
		event.root = root_of(self, entry);
	}
	if (entry->waker.tid && (!event.root || entry->flags & ENTRY_KILLED) &&
	    !(entry->flags & ENTRY_BY_OBSERVER))
		event.waker = waker_of(self, entry);
	return event;
}

static void add_turn(struct explainer *self, const struct journal_entry *entry, struct actor *actor)
{
	past_add_turn(&self->past, entry->cpu, actor_as_rival(&self->past.cast, actor), entry->ran,
		      entry->idle_from, entry->interrupt_ns);
}

static void add_stranger(struct explainer *self, const struct journal_entry *entry)
{
	const struct sleeper *sleeper = &entry->sleeper;
	const struct actor_key key =
		actor_key_of(sleeper->pid, sleeper->tid, entry->incarnation, sleeper->comm);

	add_turn(self, entry, cast_actor(&self->past.cast, &key));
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
	add_turn(self, entry, event.thread->track->actor);
	past_add_wait(&self->past, &event);
}

void explainer_receive(void *context, const struct journal_entry *entry)
{
	struct explainer *self = context;
	struct thread *thread;

	if (entry->kind == ENTRY_STRANGER || (entry->kind == ENTRY_WAIT && !entry->sleeper.tid)) {
		add_stranger(self, entry);
	} else if (entry->kind == ENTRY_WAIT) {
		add_wait(self, entry);
	} else if (entry->kind == ENTRY_EXIT) {
		past_add_exit(&self->past, thread_of(self, entry), entry->switches, entry->ran);
	} else {
		thread = thread_of(self, entry);
		thread->track->traced = entry->flags & ENTRY_TRACED;
		past_add_sample(
			&self->past, thread, entry->switches, entry->ran,
			site_of_sleeper(&self->sites, thread->track->actor, &entry->sleeper));
		if (self->hangs)
			hangs_note_sample(self->hangs, entry);
		copies_release(self->feed->copies, entry->sleeper.user_stack);
	}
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
}

void explainer_tidy(struct explainer *self, uint64_t listed_at)
{
	uint64_t horizon = listed_at;

	for (const struct under_way *listed = self->under_way; listed; listed = listed->hh.next)
		if (listed->entry.flags & ENTRY_TRACED)
			horizon = MIN(horizon, listed->entry.began);
	explainer_drop_listed(self);
	past_tidy(&self->past, horizon, mark_held, self);
}

/* Rows have no incarnation, which matters only for a title. */
static struct actor *actor_of_row(struct explainer *self, const struct sleeper *sleeper)
{
	const struct thread *thread = past_find(&self->past, sleeper->tid);
	const struct actor_key key =
		actor_key_of(sleeper->pid, sleeper->tid,
			     thread ? thread->track->actor->key.incarnation : 0, sleeper->comm);
	struct actor *actor = cast_actor(&self->past.cast, &key);

	if (!actor->cgroup_id)
		note_cgroup(self, actor, sleeper->cgroup);
	return actor;
}

void explainer_take_sums(struct explainer *self)
{
	const struct wait_rows *rows = &self->feed->rows;
	struct ledger *ledger = &self->past.ledger;

	for (const struct raw_row *row = rows->table; row; row = row->hh.next) {
		const struct sleeper *sleeper = &row->who.sleeper;
		struct actor *actor = actor_of_row(self, sleeper);
		enum stance queued = sleeper->throttled ? STANCE_LIMITED : STANCE_QUEUED;

		if (row->sums.blocked_ns)
			ledger_add_summed(ledger, site_of_sleeper(&self->sites, actor, sleeper),
					  actor, sleeper->tid,
					  &(struct cause_times){ .ns = row->sums.blocked_ns,
								 .count = row->sums.count,
								 .max_ns = row->sums.max_ns });
		if (row->sums.runq_ns)
			ledger_add_summed(ledger, actor_site(&self->past.cast, actor, queued),
					  actor, sleeper->tid,
					  &(struct cause_times){ .ns = row->sums.runq_ns,
								 .count = row->sums.count,
								 .max_ns = row->sums.max_ns });
		cut_stacks_add(&self->cut, store_end(self->feed->namer->store, sleeper->user_stack),
			       &row->sums);
		self->summed_ns += row->sums.blocked_ns + row->sums.runq_ns;
		self->summed_waits += row->sums.count;
	}
	ledger->overflow_ns += rows->overflow.blocked_ns + rows->overflow.runq_ns;
	wait_feed_restart(self->feed);
}

void explainer_end_at(struct explainer *self, uint64_t end_ns)
{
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

static void add_listed(struct explainer *self, const struct report *report)
{
	for (const struct under_way *listed = self->under_way; listed; listed = listed->hh.next) {
		const struct journal_entry *entry = &listed->entry;
		const struct thread *thread = past_find(&self->past, listed->tid);
		struct wait_event event;

		if (!(entry->flags & ENTRY_COUNTED) || hides(self, entry, report) ||
		    (thread && thread->switches_known && entry->sleeper.state != STATE_NEW &&
		     (int32_t)(entry->switches - thread->switches) <= 0))
			continue;
		if (report->last) {
			event = event_of(self, entry);
			past_add_wait(&self->past, &event);
		} else if (entry->waker.source == WAKE_NOT_YET) {
			event = event_of(self, entry);
			past_add_ongoing(&self->past, &event);
		}
	}
	explainer_drop_listed(self);
}

static uint64_t ns_at_root(const struct causes *causes, const char *name)
{
	uint64_t ns = 0;

	for (const struct cause *cause = causes->table; cause; cause = cause->hh.next)
		if (cause->key.kind == WAKER_NONE && streq(cause->key.name, name))
			ns += cause->times.ns;
	return ns;
}

static void add_loss_of_time(struct report *report, const struct loss_kind *kind, uint64_t ns,
			     uint64_t whole_ns)
{
	report_add_loss(report, kind, ns);
	report_weigh_loss(report, kind, ns, whole_ns);
}

/* No loss: the ranking sums slight objects of its own accord, and keeps their causes. */
static void count_summed_objects(const struct causes *causes, struct report *report)
{
	uint64_t waits = 0;

	for (const struct cause *cause = causes->table; cause; cause = cause->hh.next) {
		const struct object *object = cause->key.sleeper.object;

		if (object && is_other_objects(object))
			waits += cause->times.count;
	}
	row_set_number(report->fields, "objects_summed", (int64_t)waits);
}

static void weigh_losses(struct explainer *self, struct report *report)
{
	const struct causes *causes = &self->causes;
	uint64_t whole_ns = causes->ranked_ns + causes->idle_ns, path_ns = 0, unknown_ns = 0;
	uint64_t lost_ns = ns_at_root(causes, CAUSE_LOST);

	add_loss_of_time(report, &records_lost, lost_ns, whole_ns);
	add_loss_of_time(report, &estimated, causes->estimated_ns, whole_ns);
	for (const struct cause *cause = causes->table; cause; cause = cause->hh.next)
		report_add_loss(report, &hops_left_out, cause->key.has_gap ? cause->times.ns : 0);
	report_weigh_loss(report, &hops_left_out, 0, whole_ns); /* it changes no root */
	vec_each(step, &causes->path) {
		path_ns += step->duration_ns;
		unknown_ns += step->state == STEP_UNKNOWN ? step->duration_ns : 0;
	}
	add_loss_of_time(report, &path_unknown, unknown_ns, path_ns);
	report_weigh_loss(report, &wait_losses[LOSS_WAKER_MISSED],
			  ns_at_root(causes, CAUSE_UNKNOWN), whole_ns);
	report_weigh_loss(report, &wait_losses[LOSS_SWITCH_MISSED],
			  report_loss_count(report, &wait_losses[LOSS_SWITCH_MISSED]),
			  self->summed_waits);
	count_summed_objects(causes, report);
	cut_stacks_report(&self->cut, self->summed_ns, report);
	self->summed_ns = self->summed_waits = 0;
}

static void point_to_wall(const struct causes *causes, struct report *report)
{
	uint64_t duration_ns = report->end_ns - report->start_ns;
	uint64_t ready_ns = MIN(causes->busiest.ready_ns, duration_ns);
	uint64_t running_ns = MIN(causes->busiest.running_ns, ready_ns);

	if (ready_ns <= duration_ns / 2 || running_ns <= duration_ns / 10 || causes->has_path)
		return;
	report_add_remark(
		report,
		xasprintf("%s (pid %u) was busy rather than waiting: of %s it ran for %s, "
			  "and was preempted for %s. bpfprof wall shows where it ran.",
			  causes->busiest.comm, causes->busiest.pid,
			  format_duration(duration_ns).text, format_duration(running_ns).text,
			  format_duration(ready_ns - running_ns).text));
}

void explainer_report(struct explainer *self, struct report *report)
{
	struct causes *causes = &self->causes;

	causes_clear(causes);
	add_listed(self, report);
	past_report(&self->past, report->end_ns, causes, self->settings.hops);
	if (report->last && self->settings.command)
		path_find(&self->past, causes);
	if (self->hangs)
		hangs_report_deadlocks(self->hangs, causes);
	report->fault |= causes->deadlocks.len > 0;
	causes_end_at(causes, report->end_ns);
	causes_rank(causes, report->end_ns - report->start_ns, self->settings.top);
	report->causes = causes;
	weigh_losses(self, report);
	point_to_wall(causes, report);
}
