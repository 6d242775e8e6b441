#include "agent/desk.h"

#include <utlist.h>

#include "base/util.h"

#define PROFILE_BYTES (6 << 20)

struct desk desk_new(struct exchange *exchange, struct sources *sources, uint64_t history_ns)
{
	return (struct desk){ exchange, sources, history_new(history_ns), NULL, 0 };
}

static void pass_on(struct desk *self, struct order *order, struct mailbox *to)
{
	LL_DELETE(self->orders, order);
	mailbox_post(to, order);
}

static void turn_away(struct desk *self, struct order *order, const char *why)
{
	order->refusal = why;
	pass_on(self, order, &self->exchange->to_server);
}

void desk_poll(struct desk *self)
{
	struct collector *waits = sources_waits(self->sources);
	struct order *order, *next;
	bool wants_wall = false;

	while ((order = mailbox_take(&self->exchange->to_desk)))
		LL_APPEND(self->orders, order);
	LL_FOREACH_SAFE(self->orders, order, next)
	{
		if (order->abandoned)
			turn_away(self, order, "the client hung up; keep the connection open");
		else if (!waits)
			turn_away(
				self, order,
				"waits are not being collected; see --collect and the agent's log");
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
		if (order->kind == WANTS_PAGE)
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

/* One page at a time, as it is the most work. Returns whether this one is ready to be drawn. */
static bool fill_page(struct desk *self, struct order *order, const struct report *report)
{
	if (!report->last && report->end_ns < self->exchange->page_allowed_ns)
		return false;
	self->exchange->page_allowed_ns = UINT64_MAX;
	order->slices = history_share(&self->history, order->span_ns);
	return true;
}

/* Returns whether the profile is complete. */
static bool fill_profile(struct desk *self, struct order *order, const struct report *report)
{
	if (!order->profile) {
		order->profile = kept_new(order->kind == WANTS_WALL ? "wall" : "offwake",
					  report->end_ns, PROFILE_BYTES);
		order->profile->keeps_ids = true;
		order->profile->keeps_places = order->format == FORMAT_PPROF;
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

	if (report->profile)
		history_add(&self->history, report);
	LL_FOREACH_SAFE(self->orders, order, next)
	{
		if (!report->profile)
			turn_away(self, order,
				  "waits are no longer collected; see the agent's log");
		else if ((order->kind == WANTS_PAGE ? fill_page : fill_profile)(self, order,
										report))
			pass_on(self, order, &self->exchange->to_renderer);
	}
	self->exchange->rested_ns = rest_after(report->end_ns);
}

void desk_close(struct desk *self)
{
	self->orders = NULL;
	history_free(&self->history);
}
