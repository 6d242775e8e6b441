#include "agent/desk.h"

#include <utlist.h>

#include "base/clock.h"
#include "base/util.h"

struct desk desk_new(struct exchange *exchange, struct recorder *recorder, uint64_t usual_range_ns)
{
	return (struct desk){ exchange, recorder->sources, recorder, usual_range_ns, NULL, 0 };
}

static void pass_on(struct desk *self, struct order *order, struct mailbox *to)
{
	LL_DELETE(self->orders, order);
	mailbox_post(to, order);
}

static void turn_away(struct desk *self, struct order *order, const char *why)
{
	order->refusal = xstrdup(why);
	pass_on(self, order, &self->exchange->to_server);
}

/* One at a time, as it is the most work. */
static bool may_ask_history(const struct desk *self, const struct order *order, uint64_t now)
{
	return order->kind == WANTS_HISTORY && now >= self->exchange->page_allowed_ns;
}

static bool is_recorded(const struct desk *self, const struct order *order)
{
	uint64_t to = order->question.range.to;

	return to && to <= self->recorder->handed_to_ns + clock_unix_offset_ns();
}

static void ask_history(struct desk *self, struct order *order)
{
	struct question *question = &order->question;

	if (!question->range.from && !question->length_ns)
		question->length_ns = self->usual_range_ns;
	LL_DELETE(self->orders, order);
	self->exchange->page_allowed_ns = UINT64_MAX;
	historian_ask(self->recorder->historian, order);
}

void desk_poll(struct desk *self)
{
	struct collector *waits = sources_waits(self->sources);
	struct order *order, *next;
	bool wants_wall = false;

	while ((order = mailbox_take(&self->exchange->to_desk)))
		LL_APPEND(self->orders, order);
	LL_FOREACH_SAFE(self->orders, order, next) {
		if (order->abandoned)
			turn_away(self, order, "the client hung up; keep the connection open");
		else if (!waits)
			turn_away(
				self, order,
				"waits are not being collected; see --collect and the agent's log");
		else if (order->kind == WANTS_HISTORY &&
			 historian_is_stuck(self->recorder->historian))
			turn_away(self, order,
				  "the history's disk does not answer; check it, or ask "
				  "/debug/pprof/offwake for a new profile");
		else if (may_ask_history(self, order, now_ns()) && is_recorded(self, order))
			ask_history(self, order);
		else
			wants_wall |= order->kind == WANTS_WALL;
	}
	/* CPU samples cost timer interrupts, so they are taken only while someone waits for them.
	 */
	if (waits)
		waits_count_running(waits, wants_wall);
}

static uint64_t end_of(const struct order *order)
{
	return order->profile->report.start_ns + order->span_ns;
}

uint64_t desk_due_ns(const struct desk *self)
{
	const struct exchange *exchange = self->exchange;
	uint64_t rested_ns = exchange->rested_ns, page_ns = exchange->page_allowed_ns;
	uint64_t due = exchange->scrape_asked_ns > self->published_ns ? rested_ns : UINT64_MAX;

	for (const struct order *order = self->orders; order; order = order->next) {
		if (order->kind == WANTS_HISTORY)
			due = MIN(due, MAX(rested_ns, page_ns));
		else
			due = MIN(due, order->profile ? end_of(order) : rested_ns);
	}
	return due;
}

void desk_publish(struct desk *self, uint64_t taken_ns)
{
	struct snapshot *snapshot = xnew(struct snapshot);

	snapshot->taken_ns = self->published_ns = taken_ns;
	snapshot->text = metrics_text(self->sources->metrics, &snapshot->size);
	snapshot_free(atomic_exchange(&self->exchange->newest, snapshot));
	mailbox_ring(&self->exchange->to_server);
}

bool desk_wants_history(const struct desk *self, const struct report *report)
{
	for (const struct order *order = self->orders; order; order = order->next)
		if (may_ask_history(self, order, report->end_ns))
			return true;
	return false;
}

/* Returns whether the profile is complete. */
static bool fill_profile(struct desk *self, struct order *order, const struct report *report)
{
	if (!order->profile) {
		order->profile =
			kept_new(order->kind == WANTS_WALL ? "wall" : "offwake", report->end_ns,
				 KEEP_ALL_IDS | (order->format == FORMAT_PPROF ? KEEP_PLACES : 0));
		order->profile->report.provenance = report->provenance;
	} else if (order->kind == WANTS_WALL) {
		kept_add(order->profile, report, waits_wall_profile(sources_waits(self->sources)));
	} else {
		kept_add(order->profile, report, report->profile);
	}
	return report->last || report->end_ns >= end_of(order);
}

void desk_fill_orders(struct desk *self, const struct report *report)
{
	struct order *order, *next;

	LL_FOREACH_SAFE(self->orders, order, next) {
		if (!report->profile)
			turn_away(self, order,
				  "waits are no longer collected; see the agent's log");
		else if (order->kind != WANTS_HISTORY && fill_profile(self, order, report))
			pass_on(self, order, &self->exchange->to_renderer);
		else if (order->kind == WANTS_HISTORY &&
			 self->recorder->handed_to_ns == report->end_ns &&
			 (report->last || may_ask_history(self, order, report->end_ns)))
			ask_history(self, order);
	}
	self->exchange->rested_ns = rest_after(report->end_ns);
}

void desk_close(struct desk *self)
{
	self->orders = NULL;
}
