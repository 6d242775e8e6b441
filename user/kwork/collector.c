#include "kwork/collector.h"

#include "base/util.h"
#include "kwork.skel.h"
#include "kwork/events.h"
#include "kwork/hooks.h"
#include "loader/iterator.h"
#include "loader/kernel.h"
#include "loader/maps.h"
#include "loader/probes.h"

/* Often enough that no 32-bit bucket can wrap. */
#define FETCH_EVERY_NS (60 * NS_PER_S)
#define MAX_QUEUED 8192
#define BASE_KTHREADS 2048
#define KTHREADS_PER_CPU 64

static const struct loss_kind loss_kinds[KWORK_LOSSES] = {
	[KWORK_LOSS_ROWS_FULL] = { "rows_full", "the table was full, so these are summed in rows "
						"named " KWORK_OVERFLOW "; raise --max-rows" },
	[KWORK_LOSS_TASKS_FULL] = { "tasks_full",
				    "the table of threads was full, so some are summed "
				    "as " KWORK_OVERFLOW "; raise --max-rows" },
	[KWORK_LOSS_KTHREADS_FULL] = { "kthreads_full",
				       "there are too many kernel threads to follow, and runs of "
				       "some were missed; raise --max-rows" },
	[KWORK_LOSS_QUEUED_FULL] = { "queued_full",
				     "too many work items were waiting, so the delay and origin "
				     "of these is unknown; raise --max-queued" },
	[KWORK_LOSS_RING_FULL] = { "ring_full",
				   "events came faster than they could be written, and are only "
				   "in the sums; see fewer with --threshold, --type, -C or -n, or "
				   "raise --buffer-size" },
	[KWORK_LOSS_UNPAIRED] = { "unpaired",
				  "the start or the end of a run was not seen, so its time is "
				  "missing, or stays in what it interrupted; nothing to do unless "
				  "they are many" },
	[KWORK_LOSS_STACK] = { "no_stack", "the kernel gave no stack for these events; nothing to "
					   "do unless they are many" },
};

struct kwork {
	struct collector collector;
	const struct kwork_options *options;
	struct kwork_bpf *skel;
	struct probes probes;
	struct kwork_names names;
	struct kwork_totals totals;
	struct kwork_sink *sink;
	struct kwork_events *events; /* timehist only */
	unsigned int dropped; /* types */
	uint64_t unknown_delays; /* as of the last report */
	uint64_t paused_at, paused_ns; /* the latter since the last report */
};

static void size_maps(struct kwork *kwork)
{
	const struct kwork_options *options = kwork->options;
	struct kwork_bpf *skel = kwork->skel;

	bpf_map__set_max_entries(
		skel->maps.kthreads,
		MAX(options->max_rows,
		    BASE_KTHREADS + room_for_cpus(KTHREADS_PER_CPU, 0, UINT64_MAX)));
	if (bpf_program__autoload(skel->progs.on_item_queued))
		bpf_map__set_max_entries(skel->maps.queued, options->max_queued ?: MAX_QUEUED);
	kwork_events_size(skel, options);
}

static int load(struct kwork *kwork, struct run *run)
{
	int err = probes_prepare(&kwork->probes, run->options->btf);

	if (err)
		return err;
	kwork->skel = kwork_bpf__open_opts(&kwork->probes.open_options);
	if (!kwork->skel)
		return probes_open_failed();
	err = kwork_choose_hooks(kwork->skel, kwork->options, &run->target, &kwork->dropped);
	if (err)
		return err;
	kwork_totals_open(&kwork->totals, kwork->skel, &kwork->names);
	size_maps(kwork);
	meter_connect(kwork->options->meter, kwork->skel->obj);
	return probes_load(&kwork->probes, kwork->skel->skeleton);
}

static int start(struct collector *self, struct run *run)
{
	struct kwork *kwork = (struct kwork *)self;
	int err = load(kwork, run);

	if (kwork->sink->open)
		kwork->sink->open(kwork->sink, run);
	err = err ?: ksyms_open(&kwork->names.ksyms);
	err = err ?: kwork_totals_set_up_cpus(&kwork->totals);
	if (!err && kwork->options->view == KWORK_TIMEHIST)
		err = kwork_events_open(&kwork->events, kwork->skel, &kwork->names, kwork->sink);
	err = err ?: probes_attach(&kwork->probes);
	if (err)
		return err;
	kwork->skel->bss->all_attached = true;
	return target_enrol(&run->target, kwork->skel->obj);
}

static int add_losses(struct kwork *kwork, struct report *report, uint64_t *unknown_delays)
{
	uint64_t before = kwork->unknown_delays;
	int err = percpu_sum(kwork->skel->maps.losses, KWORK_UNKNOWN_DELAYS, &kwork->unknown_delays,
			     1);

	*unknown_delays = kwork->unknown_delays - before;
	report_add_loss(report, &loss_kinds[KWORK_LOSS_ROWS_FULL], kwork->totals.rows_folded);
	report_add_loss(report, &loss_kinds[KWORK_LOSS_TASKS_FULL], kwork->totals.threads_folded);
	return err ?: probes_report_losses(&kwork->probes, loss_kinds, KWORK_LOSSES, report);
}

static void start_afresh(struct kwork *kwork)
{
	kwork_totals_reset(&kwork->totals);
	pool_free(&kwork->names.pool);
}

/* Discards what was summed, and lost, while only some of the programs were attached. */
static int begin(struct collector *self, UNUSED struct run *run, UNUSED uint64_t began_ns)
{
	struct kwork *kwork = (struct kwork *)self;
	struct report discarded;
	uint64_t unknown_delays;
	int err;

	report_init(&discarded, NULL, 0, 0);
	err = kwork_totals_fetch(&kwork->totals) ?: add_losses(kwork, &discarded, &unknown_delays);
	report_free(&discarded);
	start_afresh(kwork);
	if (kwork->events)
		kwork_events_begin(kwork->events, kwork->totals.start_ns);
	return err;
}

static int poll_kernel(struct collector *self, UNUSED struct run *run)
{
	struct kwork *kwork = (struct kwork *)self;

	if (kwork->events)
		kwork_events_poll(kwork->events);
	if (!kwork->skel->bss->paused && now_ns() - kwork->totals.fetched_ns > FETCH_EVERY_NS)
		return kwork_totals_fetch(&kwork->totals);
	return 0;
}

static int fill_report(struct collector *self, UNUSED struct run *run, struct report *report)
{
	struct kwork *kwork = (struct kwork *)self;
	struct kwork_totals *totals = &kwork->totals;
	struct kwork_summary summary = { &kwork->skel->rodata->config, totals, 0, 0 };
	int err = kwork_totals_fetch(totals);

	if (err)
		return err;
	report->start_ns = totals->start_ns;
	report->end_ns = totals->fetched_ns;
	report->fault = kwork->dropped;
	summary.paused_ns = kwork->paused_ns;
	kwork->paused_ns = 0;
	err = add_losses(kwork, report, &summary.unknown_delays);
	if (!err && kwork->events)
		kwork_events_flush(kwork->events, report);
	if (!err)
		kwork->sink->take_summary(kwork->sink, &summary, report);
	start_afresh(kwork);
	return err;
}

static int resume(struct kwork *kwork)
{
	const struct map_drain all = {};
	struct kwork_bpf *skel = kwork->skel;
	int err = program_call(skel->progs.forget_runs);

	if (err)
		return kernel_explain_refusal(err, "run", "forget_runs");
	err = map_drain(skel->maps.kthreads, &all) ?: map_drain(skel->maps.queued, &all);
	err = err ?: probes_resume(&kwork->probes);
	skel->bss->paused = false;
	kwork->paused_ns += now_ns() - kwork->paused_at;
	return err;
}

static int pause_or_resume(struct collector *self, bool pause)
{
	struct kwork *kwork = (struct kwork *)self;

	if (!pause)
		return resume(kwork);
	kwork->skel->bss->paused = true;
	kwork->paused_at = now_ns();
	return probes_pause(&kwork->probes);
}

static void stop(struct collector *self)
{
	struct kwork *kwork = (struct kwork *)self;

	probes_detach(&kwork->probes);
	kwork_events_close(kwork->events);
	kwork_totals_close(&kwork->totals);
	ksyms_close(kwork->names.ksyms);
	pool_free(&kwork->names.pool);
	kwork_bpf__destroy(kwork->skel);
}

struct collector *kwork_collector(const struct kwork_options *options, struct kwork_sink *sink)
{
	struct kwork *kwork = xnew(struct kwork);

	kwork->collector = (struct collector){
		.subject = options->view == KWORK_LATENCY ? "the delays of kernel work" :
							    "kernel work",
		.start = start,
		.begin = begin,
		.poll = poll_kernel,
		.report = fill_report,
		.pause = pause_or_resume,
		.stop = stop,
	};
	kwork->options = kwork->names.options = options;
	kwork->sink = sink;
	return &kwork->collector;
}
