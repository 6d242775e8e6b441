/* The summary of throttling: how much each event lost, and what would have fitted. */
#include <inttypes.h>
#include <math.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "perf/event/name.h"
#include "pmu/throttle/pairs.h"

/* The kernel counts per tick, and events come unevenly, so a rate at the limit is still cut. */
#define HEADROOM 2
#define MAX_SUGGESTION 1e18

static const struct loss_kind unpaired = {
	"unpaired",
	"a throttle or an unthrottle between two of the other kind is missing, so the counts are "
	"too low; see the other losses, or for a file record with a larger --mmap-pages",
};

static const struct column columns[] = {
	{ "id", "ID", COLUMN_COUNT, 0 },
	{ "name", "EVENT", COLUMN_TEXT, 0 },
	{ "cpu", "CPU", COLUMN_COUNT, 0 },
	{ "owner.pid", "PID", COLUMN_COUNT, 0 },
	{ "owner.comm", "OWNER", COLUMN_TEXT, 0 },
	{ "episodes", "EPISODES", COLUMN_COUNT, 0 },
	{ "throttled_ns", "THROTTLED", COLUMN_DURATION, 0 },
	{ "lost_share", "SAMPLES LOST", COLUMN_SHARE, 0 },
	{},
};

/* Events that one warning stands for: perf opens one on each CPU. */
struct family {
	const struct throttled_event *first;
	uint64_t events, throttles, throttled_ns, scheduled_ns, suggestion;
};

static uint64_t two_digits(double value, double (*round_off)(double))
{
	double unit;

	value = MIN(MAX(value, 1), MAX_SUGGESTION);
	unit = pow(10, MAX(floor(log10(value)) - 1, 0));
	return (uint64_t)(round_off(value / unit) * unit);
}

static double rate_of(const struct throttled_event *event)
{
	if (perf_event_is_clock(&event->attr))
		return NS_PER_S;
	if (event->rate > 0 || !event->sums.burst_ns)
		return event->rate;
	return (double)event->sums.burst_count * NS_PER_S / (double)event->sums.burst_ns;
}

/* A frequency for an event that asks for one, and otherwise a period. */
static uint64_t suggest(const struct throttling *all, const struct throttled_event *event)
{
	double limit = (double)MIN(all->limit.before, all->limit.after);
	double asked = (double)event->attr.sample_period;

	if (event->attr.freq)
		return two_digits((limit > 0 ? MIN(limit, asked) : asked) / HEADROOM, floor);
	return two_digits(MAX(limit > 0 ? rate_of(event) / limit : 0, asked) * HEADROOM, ceil);
}

static double lost_share(uint64_t throttled, uint64_t scheduled)
{
	return MIN((double)throttled / (double)scheduled, 1);
}

static void add_row(const struct throttling *all, const struct throttled_event *event,
		    struct table *table)
{
	uint64_t throttled = throttled_ns(event), scheduled = event->scheduled_ns;
	json_t *row = table_add_row(table);

	row_set_number(row, "id", (int64_t)event->id);
	row_set_text(row, "name", event->name);
	row_set_number(row, "cpu", event->cpu);
	json_object_set_new(row, "owner", actor_json(&event->owner));
	json_object_set_new(row, "target", actor_json(&event->watched));
	json_object_set_new(row, "ring_buffer", json_boolean(event->has_ring));
	row_set_number(row, "episodes", (int64_t)event->sums.throttles);
	row_set_number(row, "throttles", (int64_t)event->sums.throttles);
	row_set_number(row, "unthrottles", (int64_t)event->sums.unthrottles);
	row_set_number(row, "first_ns", (int64_t)event->sums.first_ns);
	row_set_number(row, "last_ns", (int64_t)event->sums.last_ns);
	row_set_number(row, "throttled_ns", (int64_t)throttled);
	json_object_set_new(row, "lost_share",
			    scheduled ? json_real(lost_share(throttled, scheduled)) : json_null());
	row_set_number(row, event->attr.freq ? "frequency" : "period",
		       (int64_t)event->attr.sample_period);
	/* From Linux 6.16 a leader is logged for its group, even if it does not sample itself. */
	if (event->attr.sample_period)
		row_set_number(row, event->attr.freq ? "suggested_frequency" : "suggested_period",
			       (int64_t)suggest(all, event));
}

static char *advise(const struct family *family)
{
	const struct perf_event_attr *attr = &family->first->attr;

	if (!attr->sample_period)
		return xstrdup("Sample its group's members less often.");
	return xasprintf("A %s of %" PRIu64 " instead of %llu would fit (perf record -%c %" PRIu64
			 ").",
			 attr->freq ? "frequency" : "period", family->suggestion,
			 attr->sample_period, attr->freq ? 'F' : 'c', family->suggestion);
}

static void warn(const struct family *family, struct report *report)
{
	const struct throttled_event *event = family->first;
	autofree char *subject = event_phrase(event->name, event->id, &event->owner);
	autofree char *advice = advise(family);
	char others[48] = "", lost[48] = "";

	if (family->events > 1)
		snprintf(others, sizeof(others), ", with %" PRIu64 " more like it,",
			 family->events - 1);
	if (family->scheduled_ns)
		snprintf(lost, sizeof(lost), " and lost %.1f%% of its samples",
			 100 * lost_share(family->throttled_ns, family->scheduled_ns));
	report_add_remark(report,
			  xasprintf("%s%s was throttled %" PRIu64 " time%s%s, so its profile is "
				    "biased against the busiest code. %s",
				    subject, others, family->throttles,
				    family->throttles == 1 ? "" : "s", lost, advice));
}

static bool are_alike(const struct throttled_event *a, const struct throttled_event *b)
{
	return same_actor(&a->owner, &b->owner) && streq(a->name, b->name) &&
	       a->attr.sample_period == b->attr.sample_period && a->attr.freq == b->attr.freq;
}

static void warn_all(const struct throttling *all, const throttled_events *events,
		     struct report *report)
{
	struct family family = {};

	for (size_t i = 0; i < events->len; i++) {
		const struct throttled_event *event = events->at[i];

		family.first = family.first ?: event;
		family.events++;
		family.throttles += event->sums.throttles;
		family.throttled_ns += event->scheduled_ns ? throttled_ns(event) : 0;
		family.scheduled_ns += event->scheduled_ns;
		family.suggestion = MAX(family.suggestion, suggest(all, event));
		if (i + 1 == events->len || !are_alike(event, events->at[i + 1])) {
			warn(&family, report);
			family = (struct family){};
		}
	}
}

static void tell_limit(const struct rate_limit *limit, bool throttled, struct report *report)
{
	json_t *object = limit->after ? json_object() : json_null();

	json_object_set_new(report->fields, "max_sample_rate", object);
	if (!limit->after)
		return;
	row_set_number(object, "before", (int64_t)limit->before);
	row_set_number(object, "after", (int64_t)limit->after);
	json_object_set_new(object, "estimated", json_boolean(limit->estimated));
	if (limit->changed_ns)
		row_set_number(object, "changed_ns", (int64_t)limit->changed_ns);
	if (limit->estimated)
		report_add_remark(report, xasprintf("By the samples that got through, "
						    "kernel.perf_event_max_sample_rate was about "
						    "%" PRIu64 ".",
						    limit->after));
	else if (throttled || limit->changed_ns)
		report_add_remark(
			report,
			xasprintf("kernel.perf_event_max_sample_rate was %" PRIu64
				  " before and %" PRIu64 " after.%s",
				  limit->before, limit->after,
				  limit->after < limit->before ?
					  " The kernel itself lowers it when samples take longer "
					  "than kernel.perf_cpu_time_max_percent allows." :
					  ""));
}

static int by_owner(const void *left, const void *right)
{
	const struct throttled_event *a = *(const void *const *)left;
	const struct throttled_event *b = *(const void *const *)right;
	int order = compare(a->owner.pid, b->owner.pid) ?: strcmp(a->name, b->name);

	return order ?: compare(a->id, b->id);
}

throttled_events throttling_ranked(const struct throttling *all)
{
	throttled_events events = {};

	for (const struct throttled_event *event = all->events; event; event = event->hh.next)
		if (event->sums.throttles)
			vec_push(&events, event);
	vec_sort(&events, by_owner);
	return events;
}

void throttling_judge(const struct throttling *all, struct report *report)
{
	throttled_events events = throttling_ranked(all);

	warn_all(all, &events, report);
	tell_limit(&all->limit, events.len, report);
	report_add_loss(report, &unpaired, all->unpaired);
	report->fault = events.len;
	vec_free(&events);
}

void throttling_report(const struct throttling *all, struct report *report)
{
	uint64_t throttles = 0, unthrottles = 0, total_ns = 0;
	throttled_events events = throttling_ranked(all);
	struct table *table = report_add_table(report, "rows", NULL, events.len ? columns : NULL);

	for (const struct throttled_event *event = all->events; event; event = event->hh.next)
		unthrottles += event->sums.unthrottles;
	vec_each(event, &events) {
		add_row(all, *event, table);
		throttles += (*event)->sums.throttles;
		total_ns += throttled_ns(*event);
	}
	row_set_text(report->fields, "event", "summary");
	row_set_number(report->fields, "throttles", (int64_t)throttles);
	row_set_number(report->fields, "unthrottles", (int64_t)unthrottles);
	row_set_number(report->fields, "throttled_ns", (int64_t)total_ns);
	vec_free(&events);
	throttling_judge(all, report);
}
