#include "agent/kwork_metrics.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/util.h"
#include "kwork/ranking.h"

#define MAX_KWORK_NAMES 256
#define TYPES_SHOWN (KWORK_ALL_TYPES & ~KWORK_BIT(KWORK_KTHREAD))

static const struct metric kwork_time = {
	.name = "kwork_seconds_total",
	.help = "CPU time of interrupts, softirqs and work items, less what interrupted them.",
	.labels = { "type", "name" },
	.max_series = MAX_KWORK_NAMES,
	.kept_labels = 1,
};

static const struct metric kwork_runs = {
	.name = "kwork_runs_total",
	.help = "Runs of interrupts, softirqs and work items.",
	.labels = { "type", "name" },
	.max_series = MAX_KWORK_NAMES,
	.kept_labels = 1,
};

static const struct metric kwork_durations = {
	.name = "kwork_run_duration_seconds",
	.type = METRIC_HISTOGRAM,
	.help = "CPU time of single runs of interrupts, softirqs and work items.",
	.labels = { "type", "softirq" },
};

static const struct metric kwork_delays = {
	.name = "kwork_delay_seconds",
	.type = METRIC_HISTOGRAM,
	.help = "Time from raising a softirq, or queueing a work item, to its start.",
	.labels = { "type", "softirq" },
};

static const struct loss_kind paused = {
	"paused_ns",
	"nanoseconds went unwatched, to keep to the ceiling, and are taken to have had as much "
	"kernel work as the rest; raise --max-overhead to see all",
};

static uint64_t scaled(const struct kwork_metrics *self, uint64_t amount)
{
	return (uint64_t)llround((double)amount * self->scale);
}

/* Softirqs are few and unalike, so each has its own. A tasklet's detail is "in TASKLET". */
static void add_distribution(const struct kwork_metrics *self, const struct metric *metric,
			     const struct kwork_total *total)
{
	const struct kwork_name *name = &total->place.name;
	const char *softirq = after_prefix(name->detail ?: "", "in ") ?: name->name;
	struct series *series = series_of(
		self->metrics, metric,
		LABELS(kwork_type_names[name->type], name->type == KWORK_SOFTIRQ ? softirq : NULL));

	series->value += seconds(scaled(self, total->sums.total_ns));
	for (unsigned int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		if (total->histogram.counts[bucket])
			series_observe(series, histogram_floor(bucket + 1),
				       scaled(self, total->histogram.counts[bucket]));
}

static void add_runtime(struct kwork_metrics *self, const struct kwork_total *total)
{
	struct metrics *metrics = self->metrics;
	autofree char *name = escape(total->place.name.name, ESCAPE_UTF8);
	const char *const *labels = LABELS(kwork_type_names[total->place.name.type], name);
	uint64_t ns = scaled(self, total->sums.total_ns), count = scaled(self, total->sums.count);

	series_of(metrics, &kwork_time, labels)->value += seconds(ns);
	series_of(metrics, &kwork_runs, labels)->value += (double)count;
	add_distribution(self, &kwork_durations, total);
	notes_add_count(self->notes, (struct count_note){ .kind = labels[0],
							  .name = total->place.name.name,
							  .count = count,
							  .ns = ns,
							  .max_ns = total->sums.max_ns });
}

static void take_summary(struct kwork_sink *sink, const struct kwork_summary *summary,
			 struct report *report)
{
	struct kwork_metrics *self = (struct kwork_metrics *)sink;
	/* Largest first, so that those get what room there is for names. */
	kwork_ranking rows = kwork_rank(summary->totals, &self->options);
	uint64_t whole_ns = report->end_ns - report->start_ns;

	self->scale =
		(double)whole_ns / (double)MAX(whole_ns - MIN(summary->paused_ns, whole_ns), 1);
	report_add_loss(report, &paused, summary->paused_ns);
	vec_each(row, &rows) {
		if (self->options.view == KWORK_LATENCY)
			add_distribution(self, &kwork_delays, row->total);
		else
			add_runtime(self, row->total);
	}
	vec_free(&rows);
}

struct kwork_metrics kwork_metrics(struct metrics *metrics, enum kwork_view view,
				   struct meter *meter)
{
	return (struct kwork_metrics){
		.sink.take_summary = take_summary,
		.metrics = metrics,
		.options = { .view = view,
			     .types = TYPES_SHOWN,
			     .without_threads = true,
			     .meter = meter },
	};
}

void kwork_metrics_open(struct kwork_metrics *self)
{
	if (self->options.view == KWORK_LATENCY) {
		series_of(self->metrics, &kwork_delays, LABELS("workqueue"));
		return;
	}
	series_of(self->metrics, &kwork_time, LABELS("irq", LABEL_OTHER));
	series_of(self->metrics, &kwork_runs, LABELS("irq", LABEL_OTHER));
	series_of(self->metrics, &kwork_durations, LABELS("irq"));
}
