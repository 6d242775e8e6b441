#include "agent/findings.h"

#include "base/cleanup.h"
#include "base/util.h"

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

void findings_open(struct findings *self)
{
	for (int kind = 0; kind < FINDING_KINDS; kind++) {
		for (int severity = 0; severity < SEVERITIES; severity++) {
			const char *const *labels =
				LABELS(finding_kind_names[kind], severity_names[severity]);

			series_of(self->metrics, &findings_begun, labels);
			series_of(self->metrics, &findings_now, labels)->value = 0;
		}
	}
}

/* Returns whether the set lacked it. */
static bool add_to(struct numbering *set, const struct audit_finding *finding)
{
	const uint64_t key[] = { finding->kind, finding->severity, finding->row->event->id,
				 (uint64_t)finding->row->cpu };
	bool fresh;

	number_of(set, key, sizeof(key), &fresh);
	return fresh;
}

static void take_verdict(struct audit_sink *sink, const struct audit_verdict *verdict,
			 UNUSED struct report *report)
{
	struct findings *self = (struct findings *)sink;
	struct numbering present = {};

	findings_open(self);
	vec_each(at, &verdict->findings) {
		const struct audit_finding *finding = *at;
		const char *const *labels = LABELS(finding_kind_names[finding->kind],
						   severity_names[finding->severity]);
		autofree char *sentence = NULL;

		if (!add_to(&present, finding))
			continue;
		series_of(self->metrics, &findings_now, labels)->value++;
		if (!add_to(&self->earlier, finding))
			continue;
		series_of(self->metrics, &findings_begun, labels)->value++;
		sentence = finding_sentence(verdict->audit, finding);
		notes_add_finding(self->notes,
				  (struct finding_note){ labels[0], labels[1], sentence });
		if (finding->severity == SEVERITY_FAULT)
			vec_push(&self->new_faults, xasprintf("%s: %s", labels[0], sentence));
	}
	numbering_free(&self->earlier);
	self->earlier = present;
}

struct findings findings_new(struct metrics *metrics, struct meter *meter)
{
	return (struct findings){ .sink.take_verdict = take_verdict,
				  .metrics = metrics,
				  .options.meter = meter };
}

void findings_tell(struct findings *self)
{
	vec_each(sentence, &self->new_faults) {
		log_warning("%s", *sentence);
		free(*sentence);
	}
	vec_free(&self->new_faults);
}

void findings_free(struct findings *self)
{
	findings_tell(self);
	audit_free(&self->audit);
	numbering_free(&self->earlier);
}
