#include "agent/table_metrics.h"

#include "agent/rows.h"

#define MAX_KWORK_NAMES 256
#define MAX_THROTTLED_EVENTS 64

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

static const struct metric throttles = {
	.name = "perf_throttles_total",
	.help = "Times that the kernel throttled a perf event.",
};

static const struct metric event_throttles = {
	.name = "perf_event_throttles_total",
	.help = "Times that the kernel throttled a perf event, by its name and its owner's.",
	.labels = { "event", "owner" },
	.max_series = MAX_THROTTLED_EVENTS,
};

static const struct metric event_throttled = {
	.name = "perf_event_throttled_seconds_total",
	.help = "Time for which a perf event took no samples, as it was throttled.",
	.labels = { "event", "owner" },
	.max_series = MAX_THROTTLED_EVENTS,
};

/* Softirqs are few and unalike, so each has its own. A tasklet's detail is "in TASKLET". */
static void add_distribution(struct metrics *metrics, const struct metric *metric,
			     const json_t *row)
{
	const char *type = text_at(row, "type"), *name = text_at(row, "name");
	const char *softirq = after_prefix(text_at(row, "detail"), "in ") ?: name;
	struct series *series =
		series_of(metrics, metric, LABELS(type, streq(type, "softirq") ? softirq : NULL));
	const json_t *bucket;
	size_t index;

	series->value += seconds(number_at(row, "total_ns"));
	json_array_foreach(json_object_get(row, "histogram"), index, bucket)
		series_observe(series, number_at(bucket, "below_ns"), number_at(bucket, "count"));
}

void export_kwork_time(struct metrics *metrics, const struct report *report)
{
	const json_t *row;
	size_t index;

	series_of(metrics, &kwork_time, LABELS("irq", LABEL_OTHER));
	series_of(metrics, &kwork_runs, LABELS("irq", LABEL_OTHER));
	series_of(metrics, &kwork_durations, LABELS("irq"));
	json_array_foreach(rows_of(report, "rows"), index, row) {
		const char *const *labels = LABELS(text_at(row, "type"), text_at(row, "name"));

		series_of(metrics, &kwork_time, labels)->value +=
			seconds(number_at(row, "total_ns"));
		series_of(metrics, &kwork_runs, labels)->value += (double)number_at(row, "count");
		add_distribution(metrics, &kwork_durations, row);
	}
}

void export_kwork_delays(struct metrics *metrics, const struct report *report)
{
	const json_t *row;
	size_t index;

	series_of(metrics, &kwork_delays, LABELS("workqueue"));
	json_array_foreach(rows_of(report, "rows"), index, row)
		add_distribution(metrics, &kwork_delays, row);
}

void export_throttles(struct metrics *metrics, const struct report *report)
{
	struct series *all = series_of(metrics, &throttles, NULL);
	const json_t *row;
	size_t index;

	series_of(metrics, &event_throttles, LABELS(LABEL_OTHER, LABEL_OTHER));
	series_of(metrics, &event_throttled, LABELS(LABEL_OTHER, LABEL_OTHER));
	json_array_foreach(rows_of(report, "rows"), index, row) {
		const char *const *labels = LABELS(text_at(row, "name"),
						   text_at(json_object_get(row, "owner"), "comm"));
		double count = (double)number_at(row, "throttles");

		all->value += count;
		series_of(metrics, &event_throttles, labels)->value += count;
		series_of(metrics, &event_throttled, labels)->value +=
			seconds(number_at(row, "throttled_ns"));
	}
}
