#include "agent/cause_metrics.h"

static const struct metric stalls = {
	.name = "stalls_total",
	.help = "Stalls that have ended: one long wait, or a long absence from work.",
	.labels = { "kind" },
};

static const struct metric stall_time = {
	.name = "stall_seconds_total",
	.help = "The lengths of those stalls.",
	.labels = { "kind" },
};

static const struct metric deadlocks = {
	.name = "deadlocks",
	.type = METRIC_GAUGE,
	.help = "Sets of threads that wait for each other, as of the history's last step.",
};

void cause_metrics_add(struct metrics *metrics, const struct explanation *found)
{
	for (enum stall_kind kind = 0; kind < STALL_KINDS; kind++) {
		const char *const *labels = LABELS(stall_kind_name(kind));

		series_of(metrics, &stalls, labels)->value += (double)found->by_kind[kind].count;
		series_of(metrics, &stall_time, labels)->value +=
			seconds(found->by_kind[kind].total_ns);
	}
	series_of(metrics, &deadlocks, NULL)->value = (double)found->causes.deadlocks.len;
}
