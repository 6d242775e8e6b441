/* The audit's books and findings as tables. */
#include "base/cleanup.h"
#include "base/util.h"
#include "pmu/audit/books.h"

const char *const finding_kind_names[FINDING_KINDS] = {
	[FOUND_MOVED] = "moved",
	[FOUND_CHURN] = "churn",
	[FOUND_MULTIPLEXED] = "multiplexed",
	[FOUND_STARVED] = "starved",
	[FOUND_ERROR_STATE] = "error_state",
	[FOUND_STALLED] = "stalled",
};

const char *const severity_names[SEVERITIES] = { "info", "warning", "fault" };

static const struct loss_kind omitted = {
	"findings_omitted",
	"an event has more than 256 findings on one CPU, and only the first are listed; use "
	"--interval",
};

static const struct column holder_columns[] = {
	{ "cpu", "CPU", COLUMN_COUNT, 0 },
	{ "idx", "SLOT", COLUMN_COUNT, 0 },
	{ "id", "ID", COLUMN_COUNT, 0 },
	{ "name", "EVENT", COLUMN_TEXT, 0 },
	{ "pinned", "PINNED", COLUMN_TEXT, 0 },
	{ "state", "STATE", COLUMN_TEXT, 0 },
	{ "owner.pid", "PID", COLUMN_COUNT, 0 },
	{ "owner.comm", "OWNER", COLUMN_TEXT, 0 },
	{},
};

static const struct column row_columns[] = {
	{ "id", "ID", COLUMN_COUNT, 0 },
	{ "name", "EVENT", COLUMN_TEXT, 0 },
	{ "cpu", "CPU", COLUMN_COUNT, 0 },
	{ "owner.pid", "PID", COLUMN_COUNT, 0 },
	{ "owner.comm", "OWNER", COLUMN_TEXT, 0 },
	{ "starts", "STARTS", COLUMN_COUNT, 0 },
	{ "stops", "STOPS", COLUMN_COUNT, 0 },
	{ "moves", "MOVES", COLUMN_COUNT, 0 },
	{ "stopped_ns", "STOPPED", COLUMN_DURATION, 0 },
	{ "running_share", "RUNNING", COLUMN_SHARE, 0 },
	{ "main_reason", "MOSTLY BY", COLUMN_TEXT, 0 },
	{},
};

static void set_slot(json_t *object, const char *key, int32_t idx)
{
	json_object_set_new(object, key, idx < 0 ? json_null() : json_integer(idx));
}

static void set_identity(json_t *object, const struct audit_event *event, int32_t cpu)
{
	row_set_number(object, "id", (int64_t)event->id);
	row_set_text(object, "name", event->is.name);
	row_set_number(object, "cpu", cpu);
	json_object_set_new(object, "pinned", json_boolean(event->is.pinned));
	json_object_set_new(object, "owner", actor_json(&event->is.owner));
	json_object_set_new(object, "target", actor_json(&event->is.watched));
}

static int32_t cpu_at_first(const struct audit_event *event)
{
	return event->first.state == STATE_COUNTING ? event->first.cpu : event->cpu;
}

static int by_counter(const void *left, const void *right)
{
	const struct audit_event *a = *(const void *const *)left, *b = *(const void *const *)right;
	/* Unsigned, so that those without a CPU or a slot come last. */
	int order = compare((uint32_t)cpu_at_first(a), (uint32_t)cpu_at_first(b));

	order = order ?: compare((uint32_t)a->first.idx, (uint32_t)b->first.idx);
	return order ?: compare(a->id, b->id);
}

void audit_report_holders(const struct audit *audit, struct report *report, bool as_text)
{
	VEC(const struct audit_event *) holders = {};
	struct table *table;

	for (const struct audit_event *event = audit->events; event; event = event->hh.next)
		if (event->first.state != STATE_OFF && !event->is.hidden)
			vec_push(&holders, event);
	vec_sort(&holders, by_counter);
	table = report_add_table(report, "holders", "Enabled at the start:",
				 as_text && holders.len ? holder_columns : NULL);
	if (as_text && !holders.len)
		report_add_remark(report, xstrdup("No process holds a counter at the start."));
	vec_each(event, &holders) {
		json_t *object = table_add_row(table);

		set_identity(object, *event, cpu_at_first(*event));
		set_slot(object, "idx", (*event)->first.idx);
		row_set_text(object, "state", audit_state_names[(*event)->first.state]);
	}
	vec_free(&holders);
}

static void set_stops(json_t *object, const struct audit_tally *tally)
{
	json_t *reasons = json_object();
	uint64_t stops = 0, stopped_ns = 0;
	int most = 0;

	for (int reason = 0; reason < REASON_COUNT; reason++) {
		stops += tally->stops[reason];
		stopped_ns += tally->stopped_ns[reason];
		if ((compare(tally->stopped_ns[reason], tally->stopped_ns[most]) ?:
			     compare(tally->stops[reason], tally->stops[most])) > 0)
			most = reason;
		if (tally->stops[reason] || tally->stopped_ns[reason])
			json_object_set_new(reasons, audit_reason_names[reason],
					    json_pack("{sIsI}", "stops", tally->stops[reason],
						      "stopped_ns", tally->stopped_ns[reason]));
	}
	row_set_number(object, "stops", (int64_t)stops);
	row_set_number(object, "stopped_ns", (int64_t)stopped_ns);
	row_set_text(object, "main_reason", stops || stopped_ns ? audit_reason_names[most] : NULL);
	json_object_set_new(object, "reasons", reasons);
}

/* As are those that perf opens only to see whether it can. */
static bool was_never_enabled(const struct audit_row *row)
{
	const struct audit_event *event = row->event;

	return event->has_status && event->last.enabled_ns == event->first.enabled_ns &&
	       (event->last.state == STATE_OFF || event->last.state == STATE_CLOSED) &&
	       !row->tally.starts && !row->findings.len;
}

static json_t *add_row(const struct audit *audit, const struct audit_row *row, struct table *table)
{
	const struct audit_event *event = row->event;
	double share = running_share(audit, event);
	json_t *object = table_add_row(table);

	set_identity(object, event, row->cpu);
	set_slot(object, "idx", row->idx);
	row_set_text(object, "state",
		     event->has_status ? audit_state_names[event->last.state] : NULL);
	row_set_number(object, "starts", (int64_t)row->tally.starts);
	row_set_number(object, "moves", (int64_t)row->tally.moves);
	set_stops(object, &row->tally);
	json_object_set_new(object, "running_share", share < 0 ? json_null() : json_real(share));
	return object;
}

static json_t *rivals_json(const struct audit *audit, const struct audit_finding *finding)
{
	audit_rival_list rivals = rivals_of(audit, finding);
	json_t *list = json_array();

	vec_each(rival, &rivals) {
		json_t *object =
			actor_is_known(&rival->owner) ? actor_json(&rival->owner) : json_object();

		row_set_number(object, "events", rival->events);
		row_set_number(object, "pinned", rival->pinned);
		json_array_append_new(list, object);
	}
	vec_free(&rivals);
	return list;
}

static void list_finding(const struct audit *audit, const struct audit_finding *finding,
			 struct table *table)
{
	autofree char *sentence = finding_sentence(audit, finding);
	json_t *object = table_add_row(table);

	row_set_text(object, "kind", finding_kind_names[finding->kind]);
	row_set_text(object, "severity", severity_names[finding->severity]);
	set_identity(object, finding->row->event, finding->row->cpu);
	set_slot(object, "idx", finding->idx);
	row_set_number(object, "start_ns", (int64_t)finding->start_ns);
	row_set_number(object, "end_ns", (int64_t)(finding->end_ns ?: audit->end_ns));
	json_object_set_new(object, "culprit", actor_json(&finding->culprit));
	if (finding->kind == FOUND_MOVED)
		set_slot(object, "from_idx", finding->from_idx);
	if (finding->kind == FOUND_MULTIPLEXED || finding->kind == FOUND_STARVED)
		json_object_set_new(object, "running_share", json_real(finding->share));
	if (finding_is_crowding(finding))
		json_object_set_new(object, "holders", rivals_json(audit, finding));
	else
		row_set_number(object, "times", (int64_t)finding->times);
	row_set_text(object, "message", sentence);
	row_set_text(object, "hint", finding_hint(audit, finding));
}

static int by_event(const void *left, const void *right)
{
	const struct audit_row *a = *(const void *const *)left, *b = *(const void *const *)right;

	return compare(a->event->id, b->event->id) ?: compare(a->cpu, b->cpu);
}

/* 0 for findings that one sentence can stand for. */
static int compare_stories(const struct audit_finding *a, const struct audit_finding *b)
{
	const struct perf_actor *a_owner = &a->row->event->is.owner;
	const struct perf_actor *b_owner = &b->row->event->is.owner;
	int order = compare(b->severity, a->severity) ?: compare(b->kind, a->kind);

	order = order ?: compare(a_owner->pid, b_owner->pid);
	return order ?: compare(a->culprit.pid, b->culprit.pid);
}

static int by_gravity(const void *left, const void *right)
{
	const struct audit_finding *a = *(const void *const *)left,
				   *b = *(const void *const *)right;
	int order = compare_stories(a, b) ?: compare(a->start_ns, b->start_ns);

	return order ?: by_event(&a->row, &b->row);
}

static void tell(const struct audit *audit, const struct audit_finding *finding, size_t alike,
		 struct report *report)
{
	autofree char *sentence = finding_sentence(audit, finding);
	autofree char *more = alike ? xasprintf(" (%zu more like it)", alike) : NULL;
	const char *hint = finding_hint(audit, finding);

	report_add_remark(report, xasprintf("%s: %s%s: %s%s%s", severity_names[finding->severity],
					    finding_kind_names[finding->kind], more ?: "", sentence,
					    hint ? " " : "", hint ?: ""));
}

static void list_findings(const struct audit_verdict *verdict, struct report *report)
{
	struct table *table = report_add_table(report, "findings", NULL, NULL);
	const struct audit_finding *const *findings = verdict->findings.at;
	size_t first = 0, count = verdict->findings.len;

	for (size_t i = 0; i < count; i++) {
		list_finding(verdict->audit, findings[i], table);
		if (i + 1 == count || compare_stories(findings[i], findings[i + 1])) {
			tell(verdict->audit, findings[first], i - first, report);
			first = i + 1;
		}
	}
	if (!count)
		report_add_remark(report, xstrdup("No findings."));
}

struct audit_verdict audit_judge(struct audit *audit, struct report *report)
{
	struct audit_verdict verdict = { .audit = audit };

	for (struct audit_event *event = audit->events; event; event = event->hh.next)
		judge_event(audit, event);
	for (const struct audit_event *event = audit->events; event; event = event->hh.next)
		for (size_t i = 0; i < event->rows.len && !event->is.hidden; i++)
			vec_push(&verdict.rows, event->rows.at[i]);
	vec_sort(&verdict.rows, by_event);
	vec_each(row, &verdict.rows) {
		report_add_loss(report, &omitted, (*row)->omitted);
		vec_each(finding, &(*row)->findings) {
			vec_push(&verdict.findings, finding);
			report->fault |= finding->severity == SEVERITY_FAULT;
		}
	}
	vec_sort(&verdict.findings, by_gravity);
	report->start_ns = audit->start_ns;
	report->end_ns = audit->end_ns;
	return verdict;
}

void audit_tabulate(const struct audit_verdict *verdict, struct report *report)
{
	const struct audit *audit = verdict->audit;
	struct table *table = report_add_table(report, "rows", NULL, NULL);
	struct table *text = report_add_table(report, NULL, NULL, NULL);

	row_set_text(report->fields, "source", audit->polled ? "polling" : "hooks");
	vec_each(row, &verdict->rows) {
		json_t *object = add_row(audit, *row, table);

		if (!was_never_enabled(*row)) {
			text->columns = row_columns;
			json_array_append(text->rows, object);
		}
	}
	audit_report_holders(audit, report, false);
	list_findings(verdict, report);
	if (audit->polled)
		report_add_remark(report, xstrdup("The events were polled: " POLLING_MISSES "."));
}

void audit_settle(struct audit *audit, struct audit_verdict *verdict)
{
	vec_free(&verdict->findings);
	vec_free(&verdict->rows);
	audit_forget_reported(audit);
}

void audit_report(struct audit *audit, struct report *report)
{
	struct audit_verdict verdict = audit_judge(audit, report);

	audit_tabulate(&verdict, report);
	audit_settle(audit, &verdict);
}
