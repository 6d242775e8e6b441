#include "agent/sources.h"

#include <inttypes.h>

#include "agent/cause_metrics.h"
#include "base/cleanup.h"
#include "base/util.h"

/* Without hooks, a poll of the PMU walks every descriptor on the machine. */
#define PMU_POLL_GAP_NS (5 * NS_PER_S)
#define WARN_EVERY_NS (60 * NS_PER_S)

static const char *const names[SOURCES] = { "waits", "kwork", "kwork_latency", "throttle", "pmu" };

static const struct metric up = {
	.name = "collector_up",
	.type = METRIC_GAUGE,
	.help = "Whether a collector that was asked for is running.",
	.labels = { "collector" },
};

static const struct metric failures = {
	.name = "collector_failures_total",
	.help = "1 once a collector has stopped that had been running.",
	.labels = { "collector" },
};

static const struct metric losses = {
	.name = "losses_total",
	.help = "What a collector could not record, under the names that its command uses.",
	.labels = { "collector", "reason" },
};

static const struct metric bpf_time = {
	.name = "bpf_cpu_seconds_total",
	.help = "CPU time of a collector's BPF programs, from a sample of their runs.",
	.labels = { "collector" },
};

struct sources sources_new(struct metrics *metrics, const struct waits_settings *waits,
			   struct wait_metrics wait_metrics)
{
	return (struct sources){ .metrics = metrics,
				 .waits = *waits,
				 .wait_metrics = wait_metrics };
}

static struct collector *create_kwork(struct sources *sources, struct kwork_metrics *sink,
				      enum kwork_view view, struct meter *meter)
{
	*sink = kwork_metrics(sources->metrics, view, meter);
	sink->notes = &sources->notes;
	return kwork_collector(&sink->options, &sink->sink);
}

static struct collector *create(struct sources *sources, enum source_id id)
{
	struct meter *meter = &sources->all[id].meter;
	struct findings *findings = &sources->findings;

	switch (id) {
	case SOURCE_WAITS:
		sources->waits.meter = meter;
		sources->waits.places = true;
		return waits_new(&sources->waits);
	case SOURCE_KWORK_TIME:
		return create_kwork(sources, &sources->kwork_time, KWORK_REPORT, meter);
	case SOURCE_KWORK_DELAYS:
		return create_kwork(sources, &sources->kwork_delays, KWORK_LATENCY, meter);
	case SOURCE_THROTTLE:
		sources->throttle = throttle_metrics(sources->metrics);
		sources->throttle.notes = &sources->notes;
		return throttle_collector(&sources->throttle.sink, meter);
	default:
		*findings = findings_new(sources->metrics, meter);
		findings->notes = &sources->notes;
		return audit_collector(&findings->options, &findings->audit, &findings->sink);
	}
}

/* Only a collector that runs has series. */
static void open_series(struct sources *sources, enum source_id id)
{
	switch (id) {
	case SOURCE_WAITS:
		if (sources->waits.history_stall_ns)
			cause_metrics_add(sources->metrics, &(struct explanation){});
		return wait_metrics_open(&sources->wait_metrics);
	case SOURCE_KWORK_TIME:
		return kwork_metrics_open(&sources->kwork_time);
	case SOURCE_KWORK_DELAYS:
		return kwork_metrics_open(&sources->kwork_delays);
	case SOURCE_THROTTLE:
		return throttle_metrics_open(&sources->throttle);
	default:
		return findings_open(&sources->findings);
	}
}

static void stop(struct source *source)
{
	if (source->collector && source->collector->stop)
		source->collector->stop(source->collector);
	free(take_ptr(source->collector));
}

static bool any_running(const struct sources *sources)
{
	for (int id = 0; id < SOURCES; id++)
		if (sources->all[id].collector)
			return true;
	return false;
}

/* A command may warn at every report. The agent would never stop. */
static void pass_on(struct source *source, const char *warning)
{
	if (!*warning || now_ns() < source->quiet_until_ns)
		return;
	source->quiet_until_ns = now_ns() + WARN_EVERY_NS;
	log_warning("%s: %s", source->name, warning);
}

enum step {
	STEP_START,
	STEP_BEGIN,
	STEP_POLL,
	STEP_REPORT,
	STEP_EXPLAIN,
	STEP_PAUSE,
	STEP_RESUME,
};

/* One call to a collector, with the arguments that its step needs. */
struct call {
	enum step step;
	struct collector *collector;
	struct run *run;
	uint64_t now;
	struct report *report;
	struct explanation *found;
};

static int make_call(void *context)
{
	const struct call *call = context;
	struct collector *collector = call->collector;

	switch (call->step) {
	case STEP_START:
		return collector->start(collector, call->run);
	case STEP_BEGIN:
		return collector->begin ? collector->begin(collector, call->run, call->now) : 0;
	case STEP_POLL:
		return collector->poll(collector, call->run);
	case STEP_EXPLAIN:
		return waits_explain(collector, call->report, call->found);
	case STEP_PAUSE:
	case STEP_RESUME:
		return collector->pause ? collector->pause(collector, call->step == STEP_PAUSE) : 0;
	default:
		return collector->report(collector, call->run, call->report);
	}
}

/* Makes a call to a running source, which is stopped if that fails. */
static int call_source(struct sources *sources, struct source *source, struct call call)
{
	struct captured_log said;
	int err;

	call.collector = source->collector;
	err = log_collect(&said, make_call, &call);
	pass_on(source, said.warning);
	if (!err)
		return 0;
	stop(source);
	series_of(sources->metrics, &up, LABELS(source->name))->value = 0;
	series_of(sources->metrics, &failures, LABELS(source->name))->value = 1;
	if (!any_running(sources))
		return log_error(err, "%s", said.error);
	log_warning("%s has stopped: %s", source->name, said.error);
	return 0;
}

static int start_one(struct sources *sources, enum source_id id, struct run *run,
		     struct captured_log *said)
{
	struct source *source = &sources->all[id];
	int err;

	*source = (struct source){ .name = names[id], .collector = create(sources, id) };
	err = log_collect(said, make_call,
			  &(struct call){ STEP_START, source->collector, .run = run });
	series_of(sources->metrics, &up, LABELS(source->name))->value = !err;
	series_of(sources->metrics, &failures, LABELS(source->name));
	if (err)
		stop(source);
	else
		open_series(sources, id);
	return err;
}

int sources_start(struct sources *sources, unsigned int wanted, struct run *run)
{
	struct captured_log said[SOURCES] = {};
	int errors[SOURCES] = {}, first = __builtin_ctz(wanted);

	/* Waits last, as nobody empties their ring buffer until all have started. */
	for (int id = SOURCES - 1; id >= 0; id--)
		if (wanted & SOURCE_BIT(id))
			errors[id] = start_one(sources, id, run, &said[id]);
	if (!any_running(sources))
		return log_error(errors[first], "%s", said[first].error);
	for (int id = 0; id < SOURCES; id++) {
		if (errors[id])
			log_warning("%s is left out: %s", names[id], said[id].error);
		else if (said[id].warning[0])
			log_warning("%s is limited: %s", names[id], said[id].warning);
	}
	return 0;
}

#define for_each_running(source, sources) \
	for (struct source * (source) = (sources)->all; (source) < (sources)->all + SOURCES; \
	     (source)++) \
		if ((source)->collector)

int sources_begin(struct sources *sources, struct run *run, uint64_t now)
{
	int err = 0;

	for_each_running(source, sources) err =
		call_source(sources, source, (struct call){ STEP_BEGIN, .run = run, .now = now });
	return err;
}

int sources_poll(struct sources *sources, struct run *run)
{
	uint64_t now = now_ns();
	bool busy = false;
	int err = 0;

	for_each_running(source, sources)
	{
		struct collector *collector = source->collector;

		if (!collector->poll || now - source->polled_ns < source->poll_gap_ns)
			continue;
		source->polled_ns = now;
		run->busy = false;
		err = call_source(sources, source, (struct call){ STEP_POLL, .run = run });
		busy |= run->busy;
	}
	run->busy = busy;
	return err;
}

/* The last program to be attached to a tracepoint goes first, or the kernel waits for RCU. */
int sources_pause(struct sources *sources, bool pause)
{
	const struct call call = { .step = pause ? STEP_PAUSE : STEP_RESUME };
	int err = 0;

	sources->paused = pause;
	for (int i = 0; i < SOURCES; i++) {
		struct source *source = &sources->all[pause ? i : SOURCES - 1 - i];

		if (source->collector)
			err = call_source(sources, source, call);
	}
	return err;
}

/* Each kind is told once. After that, the counter speaks. */
static void export_losses(struct sources *sources, const struct source *source,
			  const struct report *report)
{
	vec_each(loss, &report->losses) {
		struct series *series = series_of(sources->metrics, &losses,
						  LABELS(source->name, loss->kind->name));

		if (loss->count && !series->value)
			log_warning("%s: %s=%" PRIu64 ": %s", source->name, loss->kind->name,
				    loss->count, loss->kind->advice);
		series->value += (double)loss->count;
	}
}

static int report_one(struct sources *sources, struct source *source, struct run *run,
		      struct report *report)
{
	int err;

	report->lists_zeros = true;
	err = call_source(sources, source,
			  (struct call){ STEP_REPORT, .run = run, .report = report });
	if (!source->collector) {
		report->profile = NULL;
		return err;
	}
	if (report->profile)
		wait_metrics_add(&sources->wait_metrics, report->profile, report->end_ns);
	else
		notes_add_losses(&sources->notes, source->name, report);
	export_losses(sources, source, report);
	return 0;
}

int sources_explain(struct sources *sources, uint64_t from_ns, const struct report *report,
		    struct explanation *found)
{
	struct source *source = &sources->all[SOURCE_WAITS];
	cleanup_with(report_free) struct report own;
	int err;

	report_init(&own, source->name, from_ns, report->end_ns);
	if (!source->collector || !sources->waits.history_stall_ns)
		return 0;
	own.last = report->last;
	own.lists_zeros = true;
	err = call_source(sources, source,
			  (struct call){ STEP_EXPLAIN, .report = &own, .found = found });
	if (!source->collector)
		return err;
	cause_metrics_add(sources->metrics, found);
	notes_add_losses(&sources->notes, "causes", &own);
	export_losses(sources, source, &own);
	return 0;
}

int sources_report(struct sources *sources, struct run *run, struct report *report)
{
	int err = 0;

	for_each_running(source, sources)
	{
		cleanup_with(report_free) struct report own;

		report_init(&own, source->name, report->start_ns, report->end_ns);
		own.last = report->last;
		err = report_one(sources, source, run,
				 source == &sources->all[SOURCE_WAITS] ? report : &own);
	}
	findings_tell(&sources->findings);
	if (sources->findings.audit.polled)
		sources->all[SOURCE_PMU].poll_gap_ns = PMU_POLL_GAP_NS;
	return err;
}

uint64_t sources_cpu_ns(struct sources *sources)
{
	uint64_t total = 0, ns;

	for_each_running(source, sources)
	{
		if (meter_read(&source->meter, &ns) == 0)
			source->cpu_ns = MAX(source->cpu_ns, ns);
		series_of(sources->metrics, &bpf_time, LABELS(source->name))->value =
			seconds(source->cpu_ns);
	}
	for (int id = 0; id < SOURCES; id++)
		total += sources->all[id].cpu_ns;
	return total;
}

char *sources_describe(const struct sources *sources)
{
	char *text = NULL;

	for (int id = 0; id < SOURCES; id++) {
		autofree char *so_far = NULL;

		if (!sources->all[id].collector)
			continue;
		so_far = text;
		text = so_far ? xasprintf("%s, %s", so_far, names[id]) : xstrdup(names[id]);
	}
	return text;
}

void sources_stop(struct sources *sources)
{
	for (int id = 0; id < SOURCES; id++)
		stop(&sources->all[id]);
	wait_metrics_free(&sources->wait_metrics);
	findings_free(&sources->findings);
	notes_free(&sources->notes);
}
