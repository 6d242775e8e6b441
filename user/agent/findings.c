#include "agent/findings.h"

#include <inttypes.h>

#include "agent/rows.h"
#include "base/cleanup.h"
#include "pmu/audit/collector.h"

static const struct metric findings_begun = {
	.name = "pmu_findings_total",
	.help = "Disturbances of hardware counters. One that goes on counts once.",
	.labels = { "kind", "severity" },
};

static const struct metric findings_now = {
	.name = "pmu_findings_active",
	.type = METRIC_GAUGE,
	.help = "Disturbances of hardware counters in the latest report.",
	.labels = { "kind", "severity" },
};

struct findings {
	struct audit_options options;
	struct audit audit;
	json_t *earlier; /* those of the last report, as a set */
};

struct collector *findings_collector(struct findings **findings, struct meter *meter)
{
	*findings = xnew(struct findings);
	(*findings)->options.meter = meter;
	return audit_collector(&(*findings)->options, &(*findings)->audit);
}

static void clear_findings(struct metrics *metrics)
{
	static const char *const kinds[] = { "moved",	"churn",       "multiplexed",
					     "starved", "error_state", "stalled" };
	static const char *const severities[] = { "info", "warning", "fault" };

	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		for (size_t severity = 0; severity < ARRAY_SIZE(severities); severity++) {
			const char *const *labels = LABELS(kinds[kind], severities[severity]);

			series_of(metrics, &findings_begun, labels);
			series_of(metrics, &findings_now, labels)->value = 0;
		}
	}
}

void findings_export(struct findings *findings, struct metrics *metrics,
		     const struct report *report)
{
	json_t *present = json_object();
	const json_t *row;
	size_t index;

	clear_findings(metrics);
	json_array_foreach(rows_of(report, "findings"), index, row) {
		const char *const *labels = LABELS(text_at(row, "kind"), text_at(row, "severity"));
		autofree char *key = xasprintf("%s %s %" PRIu64 " %" PRIu64, labels[0], labels[1],
					       number_at(row, "id"), number_at(row, "cpu"));

		if (json_object_get(present, key))
			continue;
		json_object_set_new(present, key, json_true());
		series_of(metrics, &findings_now, labels)->value++;
		if (json_object_get(findings->earlier, key))
			continue;
		series_of(metrics, &findings_begun, labels)->value++;
		if (streq(labels[1], "fault"))
			log_warning("%s: %s", labels[0], text_at(row, "message"));
	}
	json_decref(findings->earlier);
	findings->earlier = present;
}

void findings_free(struct findings *findings)
{
	if (!findings)
		return;
	audit_free(&findings->audit);
	json_decref(findings->earlier);
	free(findings);
}
