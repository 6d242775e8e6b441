/* Causes and stalls beside a profile, for the agent's history. */
#include "base/util.h"
#include "waits/state.h"

static int list_at_end(struct waits *self, const struct report *report)
{
	int err = waits_list(self, report->end_ns);

	waits_catch_up(self);
	return err;
}

static void count_stalls(const struct stall_tally *tally, struct explanation *found)
{
	for (const struct place_stalls *place = tally->places; place; place = place->hh.next) {
		struct stall_counts *counts = &found->by_kind[place->place.kind];

		counts->count += place->count;
		counts->total_ns += place->total_ns;
	}
}

static void take_stalls(struct waits *self, struct report *report, struct explanation *found)
{
	struct stall_teller *teller = self->explainer->stalls;

	explainer_look_for_stalls(self->explainer, report->end_ns, report->last);
	count_stalls(&teller->tally, found);
	stall_teller_restart(teller, report);
	vec_each(stall, &self->stall_log.kept)
		vec_push(&found->stalls, *stall);
	found->shorter_stalls = self->stall_log.added - self->stall_log.kept.len;
	self->stall_log.kept.len = self->stall_log.added = 0;
}

/* Each of the two uses up the list of the waits under way. */
int waits_explain(struct collector *collector, struct report *report, struct explanation *found)
{
	struct waits *self = (struct waits *)collector;
	int err = list_at_end(self, report);

	if (err)
		return err;
	take_stalls(self, report, found);
	err = list_at_end(self, report) ?: waits_look_around(self, report->end_ns, false);
	if (err)
		return err;
	found->causes = self->parked;
	self->parked = (struct causes){ .by_process = true };
	explainer_report_causes(self->explainer, &found->causes, report);
	report->causes = NULL;
	return 0;
}
