/* Books the kernel's sums, against which the ledger weighs what the journal has explained. */
#include "base/util.h"
#include "waits/causes/explainer.h"

/* Rows have no incarnation, which matters only for a title. */
static struct actor *actor_of_row(struct explainer *self, const struct sleeper *sleeper)
{
	const struct thread *thread = past_find(&self->past, sleeper->tid);
	const struct actor_key key =
		actor_key_of(sleeper->pid, sleeper->tid,
			     thread ? thread->track->actor->key.incarnation : 0, sleeper->comm);
	struct actor *actor = cast_actor(&self->past.cast, &key);

	if (!actor->cgroup_id)
		explainer_note_cgroup(self, actor, sleeper->cgroup);
	return actor;
}

/* Time that was left without stacks goes to the sites that the profile has given it to. */
static void book_times(struct ledger *ledger, struct site *site, struct actor *actor,
		       const struct raw_row *row, bool queued)
{
	const struct wait_sums *sums = &row->sums;
	struct cause_times times = { queued ? sums->runq_ns : sums->blocked_ns, sums->count,
				     sums->max_ns, 0, 0 };

	ledger_add_summed(ledger, site, actor, row->who.sleeper.tid, &times);
	if (row->who.sleeper.user_stack != STACK_SKIPPED) {
		if (!row->taken)
			return;
		times.ns = queued ? row->taken->runq_ns : row->taken->blocked_ns;
		times.count = row->taken->count;
	}
	times.max_ns = MIN(times.max_ns, times.ns);
	if (times.ns)
		ledger_add_unsampled(ledger, site, actor, &times);
}

static void book_sums(struct explainer *self, const struct raw_row *row)
{
	const struct sleeper *sleeper = &row->who.sleeper;
	struct ledger *ledger = &self->past.ledger;
	struct actor *actor = actor_of_row(self, sleeper);
	enum stance queued = sleeper->throttled ? STANCE_LIMITED : STANCE_QUEUED;

	if (row->sums.blocked_ns)
		book_times(ledger, site_of_sleeper(&self->sites, actor, sleeper), actor, row,
			   false);
	if (row->sums.runq_ns)
		book_times(ledger, actor_site(&self->past.cast, actor, queued), actor, row, true);
}

void explainer_note_sums(struct explainer *self)
{
	for (const struct raw_row *row = self->feed->rows.table; row; row = row->hh.next)
		if (row->who.sleeper.kind == ROW_WAIT)
			book_sums(self, row);
}

/* For stalls alone, the kernel sums only long waits, and those go into no ledger. */
void explainer_take_sums(struct explainer *self)
{
	const struct wait_rows *rows = &self->feed->rows;

	for (const struct raw_row *row = rows->table; row; row = row->hh.next) {
		const struct sleeper *sleeper = &row->who.sleeper;

		if (!self->settings.only_stalls)
			book_sums(self, row);
		cut_stacks_add(&self->cut, store_end(self->feed->namer->store, sleeper->user_stack),
			       &row->sums);
		self->summed_ns += row->sums.blocked_ns + row->sums.runq_ns;
		self->summed_waits += row->sums.count;
	}
	if (!self->settings.only_stalls)
		self->past.ledger.overflow_ns += rows->overflow.blocked_ns + rows->overflow.runq_ns;
	wait_feed_restart(self->feed);
}
