/* One object on one line. Rows are written one by one, as a profile can be large. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/util.h"
#include "out/formats.h"

struct row_list {
	FILE *out;
	const char *separator;
};

static void write_row(json_t *row, void *to)
{
	struct row_list *list = to;

	fputs(list->separator, list->out);
	json_dumpf(row, list->out, JSON_LINE);
	list->separator = ", ";
}

/* So that a view made from the file can say all that one made at once would. */
static void set_notes(json_t *object, const struct report *report)
{
	if (report->losses.len)
		json_object_set_new(object, "advice", json_object());
	vec_each(loss, &report->losses)
		row_set_text(json_object_get(object, "advice"), loss->kind->name,
			     loss->kind->advice);
	if (report->remarks.len)
		json_object_set_new(object, "remarks", json_array());
	vec_each(remark, &report->remarks)
		json_array_append_new(json_object_get(object, "remarks"), json_text(*remark));
}

static void write_rows(FILE *out, const struct row_source *source)
{
	fputs(", \"rows\": [", out);
	source->each(source, write_row, &(struct row_list){ out, "" });
	fputc(']', out);
}

static void set_known_text(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, text ? json_text(text) : json_null());
}

static void set_provenance(json_t *object, const struct report *report)
{
	uint64_t start = report_start_time(report);

	set_known_text(object, "start_time", start ? clock_rfc3339(start).text : NULL);
	set_known_text(object, "host", report->provenance.host);
	set_known_text(object, "target", report->provenance.target);
}

static json_t *report_json(const struct report *report)
{
	json_t *object = json_object(), *losses = json_object();

	row_set_number(object, "schema", JSON_SCHEMA);
	row_set_text(object, "command", report->command);
	row_set_number(object, "start_ns", (int64_t)report->start_ns);
	row_set_number(object, "duration_ns", (int64_t)(report->end_ns - report->start_ns));
	set_provenance(object, report);
	vec_each(loss, &report->losses)
		row_set_number(losses, loss->kind->name, (int64_t)loss->count);
	json_object_set_new(object, "losses", losses);
	if (report->profile || report->causes || report->stalls)
		set_notes(object, report);
	json_object_update(object, report->fields);
	if (!report->profile && !report->row_source && !report->causes)
		json_object_set_new(object, "rows", json_array());
	vec_each(table, &report->tables) {
		const char *key = (*table)->key;

		if (key && !json_object_get(object, key))
			json_object_set_new(object, key, json_array());
		if (key)
			json_array_extend(json_object_get(object, key), (*table)->rows);
	}
	return object;
}

void json_write(const struct output *output, const struct report *report)
{
	json_auto_t *object = report_json(report);
	FILE *out = output->file.stream;

	fputc('{', out);
	json_dumpf(object, out, JSON_LINE | JSON_EMBED);
	if (report->profile)
		json_write_profile(out, report->profile);
	else if (report->causes)
		json_write_causes(out, report);
	else if (report->row_source)
		write_rows(out, report->row_source);
	fputs("}\n", out);
}
