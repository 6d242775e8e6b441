#include "agent/throttle_metrics.h"

#include "base/cleanup.h"
#include "base/escape.h"

#define MAX_THROTTLED_EVENTS 64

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

static void add_event(struct throttle_metrics *self, const struct throttled_event *event)
{
	autofree char *sentence =
		xasprintf("The kernel throttled %s of %s.", event->name, event->owner.comm);
	struct metrics *metrics = self->metrics;
	autofree char *name = escape(event->name, ESCAPE_UTF8);
	autofree char *owner = escape(event->owner.comm, ESCAPE_UTF8);
	const char *const *labels = LABELS(name, owner);
	double count = (double)event->sums.throttles;

	series_of(metrics, &throttles, NULL)->value += count;
	series_of(metrics, &event_throttles, labels)->value += count;
	series_of(metrics, &event_throttled, labels)->value += seconds(throttled_ns(event));
	if (event->sums.throttles)
		notes_add_finding(self->notes,
				  (struct finding_note){ "throttled", "warning", sentence });
}

static int take_summary(struct throttle_sink *sink, const struct throttling *all,
			struct report *report)
{
	struct throttle_metrics *self = (struct throttle_metrics *)sink;
	throttled_events events = throttling_ranked(all);

	vec_each(event, &events)
		add_event(self, *event);
	vec_free(&events);
	throttling_judge(all, report);
	vec_each(remark, &report->remarks)
		log_warning("%s", *remark);
	return 0;
}

struct throttle_metrics throttle_metrics(struct metrics *metrics)
{
	return (struct throttle_metrics){ .sink.take_summary = take_summary, .metrics = metrics };
}

void throttle_metrics_open(struct throttle_metrics *self)
{
	series_of(self->metrics, &throttles, NULL);
	series_of(self->metrics, &event_throttles, LABELS(LABEL_OTHER, LABEL_OTHER));
	series_of(self->metrics, &event_throttled, LABELS(LABEL_OTHER, LABEL_OTHER));
}
