/* The collector's part in finding stalls: it looks at the threads whose waits have not ended. */
#include "base/util.h"
#include "loader/iterator.h"
#include "waits/state.h"

/* For more threads than these, one pass over all is cheaper than a look at each. */
#define LOOKED_AT_ONE_BY_ONE 16
#define LOOK_EVERY_NS (40 * NS_PER_MS)
/* A history is in no hurry, and has the threads of a whole machine. */
#define HISTORY_LOOKS_EVERY_NS (2 * NS_PER_S)

static int list_overdue(struct waits *self, const tid_list *tids, uint64_t now)
{
	if (tids->len > LOOKED_AT_ONE_BY_ONE)
		return waits_list(self, now);
	self->skel->bss->listed_at = now;
	vec_each(tid, tids)
		iterator_run_on(self->skel->progs.list_waits, (pid_t)*tid, NULL);
	return 0;
}

int waits_look_for_stalls(struct waits *self)
{
	struct stall_teller *teller = self->explainer->stalls;
	uint64_t now = now_ns();
	tid_list tids;
	int err;

	if (now < self->looked_for_stalls_ns +
			  (self->settings->stalls ? LOOK_EVERY_NS : HISTORY_LOOKS_EVERY_NS))
		return teller->error;
	tids = stall_finder_overdue(&teller->finder, now);
	/* The first look finds the threads that have been asleep since before the trace. */
	err = self->looked_for_stalls_ns ? list_overdue(self, &tids, now) : waits_list(self, now);
	if (tids.len || !self->looked_for_stalls_ns) {
		waits_catch_up(self);
		explainer_look_for_stalls(self->explainer, now, false);
	}
	self->looked_for_stalls_ns = now;
	vec_free(&tids);
	stall_log_flush(teller->log, now);
	return err ?: teller->error;
}
