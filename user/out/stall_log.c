#include "out/stall_log.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "out/formats.h"
#include "out/frames.h"
#include "out/incidents.h"
#include "out/style.h"

#define DEFAULT_WORST 5
#define PLACES_IN_TEXT 20

static const struct column place_columns[] = {
	{ "count", "COUNT", COLUMN_COUNT, 0 },
	{ "p50_ns", "P50", COLUMN_DURATION, 0 },
	{ "p99_ns", "P99", COLUMN_DURATION, 0 },
	{ "max_ns", "LONGEST", COLUMN_DURATION, 0 },
	{ "comm", "THREAD", COLUMN_TEXT, 0 },
	{ "place", "PLACE", COLUMN_TEXT, 0 },
	{},
};

static const struct column worst_columns[] = {
	{ "clock", "TIME", COLUMN_TEXT, 0 },	{ "duration_ns", "LENGTH", COLUMN_DURATION, 0 },
	{ "comm", "THREAD", COLUMN_TEXT, 0 },	{ "tid", "TID", COLUMN_COUNT, 0 },
	{ "mostly", "MOSTLY", COLUMN_TEXT, 0 }, {},
};

static void drop_kept(struct stall_log *log, size_t from)
{
	while (log->kept.len > from)
		free(log->kept.at[--log->kept.len].json);
}

static void start_afresh_if_reported(struct stall_log *log)
{
	if (!log->reported)
		return;
	drop_kept(log, 0);
	log->added = 0;
	log->reported = false;
}

void stall_log_free(struct stall_log *log)
{
	drop_kept(log, 0);
	vec_free(&log->kept);
	vec_each(incident, &log->incidents)
		incident_free(*incident);
	vec_free(&log->incidents);
}

static size_t most_kept(const struct stall_log *log)
{
	return log->only_keeps ? STALLS_KEPT_IN_STEP : STALLS_KEPT;
}

bool stall_log_would_keep(const struct stall_log *log, uint64_t duration_ns)
{
	return log->reported || log->kept.len < most_kept(log) ||
	       duration_ns > log->kept.at[most_kept(log) - 1].duration_ns;
}

static int longest_first(const void *a, const void *b)
{
	return compare(((const struct kept_stall *)b)->duration_ns,
		       ((const struct kept_stall *)a)->duration_ns);
}

static void keep(struct stall_log *log, const json_t *stall)
{
	struct kept_stall kept = { number_in(stall, "id"), number_in(stall, "duration_ns"), NULL };
	struct kept_stall *slot = NULL;

	start_afresh_if_reported(log);
	vec_each(earlier, &log->kept)
		if (earlier->id == kept.id)
			slot = earlier;
	log->added += !slot;
	if (!slot && !stall_log_would_keep(log, kept.duration_ns))
		return;
	kept.json = json_dumps(stall, JSON_LINE | JSON_COMPACT);
	if (!kept.json)
		out_of_memory();
	if (slot) {
		free(slot->json);
		*slot = kept;
	} else {
		vec_push(&log->kept, kept);
	}
	vec_sort(&log->kept, longest_first);
	drop_kept(log, most_kept(log));
}

static void gather(struct stall_log *log, json_t *stall)
{
	vec_each(incident, &log->incidents)
		if (incident_join(*incident, stall))
			return;
	vec_push(&log->incidents, incident_new(stall));
}

void stall_log_add(struct stall_log *log, json_t *stall)
{
	enum format format = log->output->format;

	if (!json_is_true(json_object_get(stall, "idle")) || format > FORMAT_JSON)
		keep(log, stall);
	if (format == FORMAT_JSON && !log->only_keeps)
		output_stream_row(log->output, NULL, stall);
	else if (format == FORMAT_TEXT && !log->only_keeps)
		gather(log, stall);
	json_decref(stall);
}

void stall_log_flush(struct stall_log *log, uint64_t now)
{
	size_t left = 0;

	vec_each(incident, &log->incidents) {
		if (!incident_is_due(*incident, now)) {
			log->incidents.at[left++] = *incident;
			continue;
		}
		if (output_admits_event(log->output))
			incident_write(log->output, *incident);
		incident_free(*incident);
	}
	log->incidents.len = left;
}

static json_t *kept_json(const struct kept_stall *kept)
{
	json_t *stall = json_loads(kept->json, JSON_ALLOW_NUL, NULL);

	if (!stall)
		out_of_memory();
	return stall;
}

static int earliest_first(const void *a, const void *b)
{
	return compare(number_in(*(json_t *const *)a, "start_ns"),
		       number_in(*(json_t *const *)b, "start_ns"));
}

json_t *stall_log_kept(const struct stall_log *log)
{
	VEC(json_t *) stalls = {};
	json_t *list = json_array();

	vec_each(kept, &log->kept)
		vec_push(&stalls, kept_json(kept));
	vec_sort(&stalls, earliest_first);
	vec_each(stall, &stalls)
		json_array_append_new(list, *stall);
	vec_free(&stalls);
	return list;
}

struct clock_text stall_time_of_day(const json_t *stall)
{
	uint64_t unix_ns;

	return clock_read_rfc3339(text_in(stall, "time"), &unix_ns) ?
		       clock_time_of_day(unix_ns, 3) :
		       (struct clock_text){ "            " };
}

static json_t *place_json(const struct place_stalls *stalls)
{
	const struct stall_place *place = &stalls->place;
	bool busy = place->kind == STALL_BUSY;
	autofree char *words =
		xasprintf("%s%s%s%s", busy ? "away from its wait for work" : "waiting for ",
			  busy ? "" : wait_kind_words(place->wait_kind),
			  place->function ? " in " : "", place->function ?: "");
	json_t *row = json_object();

	row_set_text(row, "comm", place->comm);
	row_set_text(row, "kind", stall_kind_name(place->kind));
	row_set_text(row, "wait_kind", wait_kind_name(place->wait_kind));
	row_set_text(row, "function", place->function);
	json_set_user_stack(row, place->user);
	row_set_text(row, "place", words);
	row_set_number(row, "count", (int64_t)stalls->count);
	row_set_number(row, "total_ns", (int64_t)stalls->total_ns);
	row_set_number(row, "p50_ns", (int64_t)place_percentile(stalls, 50));
	row_set_number(row, "p99_ns", (int64_t)place_percentile(stalls, 99));
	row_set_number(row, "max_ns", (int64_t)stalls->max_ns);
	return row;
}

static json_t *worst_json(const struct stall_log *log)
{
	json_t *list = json_array();

	for (size_t i = 0; i < MIN(log->kept.len, log->top ?: DEFAULT_WORST); i++) {
		json_t *stall = kept_json(&log->kept.at[i]);

		json_object_del(stall, "event");
		json_object_del(stall, "lanes");
		json_object_del(stall, "stacks");
		json_array_append_new(list, stall);
	}
	return list;
}

static void add_text_tables(const struct stall_log *log, const json_t *places, const json_t *worst,
			    struct report *report)
{
	size_t shown = MIN(json_array_size(places), log->top ?: PLACES_IN_TEXT), index;
	struct table *table;
	json_t *stall;

	if (shown) {
		table = report_add_table(report, NULL, "Stalls by place:", place_columns);
		for (index = 0; index < shown; index++)
			json_array_append(table->rows, json_array_get(places, index));
	}
	if (shown < json_array_size(places))
		report_add_remark(report, xasprintf("--top %zu shows all the places.",
						    json_array_size(places)));
	if (!json_array_size(worst))
		return;
	table = report_add_table(report, NULL, "The longest:", worst_columns);
	json_array_foreach(worst, index, stall) {
		json_t *row = table_add_row(table);

		json_object_update(row, stall);
		row_set_text(row, "clock", stall_time_of_day(stall).text);
		json_object_set(
			row, "mostly",
			json_object_get(json_array_get(json_object_get(stall, "breakdown"), 0),
					"text"));
	}
}

void stall_log_restore(struct stall_log *log, json_t *summary, struct report *report)
{
	uint64_t count = number_in(summary, "stalls"), idle = number_in(summary, "idle_waits");
	json_t *places = json_object_get(summary, "rows");

	start_afresh_if_reported(log);
	stall_log_flush(log, UINT64_MAX);
	json_object_update(report->fields, summary);
	json_object_del(report->fields, "rows");
	json_array_extend(report_add_table(report, "rows", NULL, NULL)->rows, places);
	report_open_with(report, xasprintf("%" PRIu64 " stall%s of %s or more.", count,
					   count == 1 ? "" : "s",
					   format_duration(number_in(summary, "min_ns")).text));
	if (idle)
		report_add_remark(report,
				  xasprintf("%" PRIu64 " long wait%s taken to be for work; --idle "
					    "shows such waits.",
					    idle, idle == 1 ? " was" : "s were"));
	add_text_tables(log, places, json_object_get(summary, "worst"), report);
	report->stalls = log;
	log->reported = true;
}

void stall_log_summarise(struct stall_log *log, const struct stall_tally *tally,
			 uint64_t idle_waits, struct report *report)
{
	json_auto_t *summary = json_object();
	json_t *places = json_array();

	start_afresh_if_reported(log);
	for (const struct place_stalls *place = tally->places; place; place = place->hh.next)
		json_array_append_new(places, place_json(place));
	row_set_text(summary, "event", "summary");
	row_set_number(summary, "min_ns", (int64_t)log->min_ns);
	row_set_number(summary, "stalls", (int64_t)tally->count);
	row_set_number(summary, "idle_waits", (int64_t)idle_waits);
	json_object_set_new(summary, "worst", worst_json(log));
	json_object_set_new(summary, "rows", places);
	stall_log_restore(log, summary, report);
}
