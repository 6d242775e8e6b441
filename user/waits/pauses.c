/* The loader's half of bpf/waits/pauses.h. */
#include "base/cleanup.h"
#include "base/util.h"
#include "loader/maps.h"
#include "waits/state.h"

static const struct loss_kind paused = {
	"paused_ns",
	"nanoseconds went unwatched, to keep to the ceiling; each thread's totals are the kernel's "
	"own, but where it waited meanwhile is estimated; raise --max-overhead to see all",
};

static int begin_pause(struct waits *self)
{
	int err;

	self->skel->bss->paused_at = now_ns();
	self->skel->bss->paused = true;
	err = probes_pause(&self->probes);
	bpf_link__destroy(take_ptr(self->call_hook));
	if (err || !self->explainer)
		return err;
	self->explainer->stalls->finder.passes_from = UINT64_MAX;
	waits_catch_up(self);
	past_lose_cpus(&self->explainer->past, self->skel->bss->paused_at);
	wait_journal_forget_cpus(&self->journal);
	return 0;
}

static int end_pause(struct waits *self)
{
	struct waits_bpf *skel = self->skel;
	/* The pause may have begun between an interrupt's entry and its exit. */
	int err = percpu_drain(skel->maps.cpu_contexts, 0, NULL, NULL);

	err = err ?: probes_resume(&self->probes);
	if (err)
		return err;
	skel->bss->era++;
	__atomic_store_n(&skel->bss->paused, false, __ATOMIC_RELEASE);
	self->pauses.count++;
	self->pauses.ns += now_ns() - skel->bss->paused_at;
	return waits_find_stalls(self);
}

int waits_pause(struct collector *collector, bool pause)
{
	struct waits *self = (struct waits *)collector;

	return pause ? begin_pause(self) : end_pause(self);
}

void waits_report_pauses(struct waits *self, struct report *report)
{
	uint64_t whole_ns = report->end_ns - report->start_ns, count = MAX(self->pauses.count, 1);

	if (!self->settings->filter.pauses)
		return;
	wait_rows_fill_pauses(&self->feed.rows, self->pauses.ns / count,
			      (whole_ns - MIN(self->pauses.ns, whole_ns)) / count);
	report_add_loss(report, &paused, self->pauses.ns);
	report_weigh_loss(report, &paused, self->pauses.ns, whole_ns);
	self->pauses.count = self->pauses.ns = 0;
}
