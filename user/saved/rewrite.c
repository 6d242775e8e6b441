#include "saved/rewrite.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "out/formats.h"
#include "out/timeline.h"
#include "saved/readers.h"

#define MAX_COLUMNS 32

struct rewrite {
	struct saved *saved;
	struct output *output;
	size_t top; /* SIZE_MAX for all */
	size_t shown_events, left_out;
	json_t *events; /* since the last report */
};

unsigned int saved_formats(const struct saved *saved)
{
	if (saved->report.profile)
		return PROFILE_FORMATS;
	if (streq(saved->report.command, "stalls"))
		return TABLE_FORMATS | FORMAT_BIT(FORMAT_HTML) | FORMAT_BIT(FORMAT_PERFETTO);
	if (saved->events && after_prefix(saved->report.command, "kwork"))
		return TABLE_FORMATS | FORMAT_BIT(FORMAT_PERFETTO);
	return TABLE_FORMATS;
}

static enum column_kind kind_of(const char *key, const json_t *value)
{
	if (!json_is_number(value))
		return COLUMN_TEXT;
	if (has_suffix(key, "start_ns") || has_suffix(key, "end_ns") || streq(key, "time"))
		return COLUMN_TIMESTAMP;
	if (has_suffix(key, "_ns"))
		return COLUMN_DURATION;
	return json_is_real(value) ? COLUMN_REAL : COLUMN_COUNT;
}

/* Adds those of the members that fit in a cell, and are new; of an object, its own. */
static void add_columns(struct rewrite *rewrite, struct column *columns, const char *prefix,
			json_t *row)
{
	const char *name;
	json_t *value;

	json_object_foreach(row, name, value) {
		autofree char *path = xasprintf("%s%s%s", prefix, *prefix ? "." : "", name);
		const char *key = intern(rewrite->saved->pool, path);
		size_t at = 0;

		if (json_is_object(value) && !*prefix)
			add_columns(rewrite, columns, key, value);
		if (json_is_object(value) || json_is_array(value) || json_is_null(value))
			continue;
		while (columns[at].key && columns[at].key != key)
			at++;
		if (has_suffix(path, "_ns"))
			path[strlen(path) - strlen("_ns")] = 0;
		if (at < MAX_COLUMNS && !columns[at].key)
			columns[at] = (struct column){ key, intern(rewrite->saved->pool, path),
						       kind_of(key, value), 0 };
	}
}

/* Whether --top leaves room for one more event. */
static bool shows_event(struct rewrite *rewrite)
{
	const bool shown = rewrite->shown_events < rewrite->top;

	rewrite->shown_events += shown;
	rewrite->left_out += !shown;
	return shown;
}

/* Keeps the first `top` rows of each of a report's tables. */
static void cut_tables(struct rewrite *rewrite, json_t *report)
{
	const char *key;
	json_t *rows;

	json_object_foreach(report, key, rows) {
		while (json_is_object(json_array_get(rows, rewrite->top))) {
			json_array_remove(rows, json_array_size(rows) - 1);
			rewrite->left_out++;
		}
	}
}

static void write_table(struct rewrite *rewrite, const char *title, json_t *rows)
{
	struct column columns[MAX_COLUMNS + 1] = {};
	autofree char *heading = NULL;
	size_t count = json_array_size(rows);

	for (size_t i = 0; i < count; i++)
		add_columns(rewrite, columns, "", json_array_get(rows, i));
	if (!columns[0].key)
		return;
	heading = xasprintf("%s (%zu):", title, count);
	fputc('\n', rewrite->output->file.stream);
	text_write_table(rewrite->output, &(struct table){ NULL, heading, columns, rows });
}

/* Takes the members that it shows out of the object. */
static int write_heading(struct rewrite *rewrite, json_t *object, size_t line)
{
	struct report report = { .start_ns =
					 json_integer_value(json_object_get(object, "start_ns")) };
	int err = saved_provenance(rewrite->saved, object, line, &report.provenance);

	report.end_ns =
		report.start_ns + json_integer_value(json_object_get(object, "duration_ns"));
	text_write_heading(rewrite->output, &report, true);
	json_object_del(object, "start_time");
	json_object_del(object, "host");
	json_object_del(object, "target");
	return err;
}

static int write_as_text(json_t *object, size_t line, void *context)
{
	struct rewrite *rewrite = context;
	json_auto_t *itself = NULL;
	json_t *value;
	const char *key;
	int err;

	if (!is_report(object))
		return shows_event(rewrite) ? json_array_append(rewrite->events, object) : 0;
	err = write_heading(rewrite, object, line);
	if (err)
		return err;
	cut_tables(rewrite, object);
	json_object_del(object, "schema");
	json_object_del(object, "event");
	itself = json_pack("[O]", object);
	write_table(rewrite, "report", itself);
	write_table(rewrite, "events", rewrite->events);
	json_array_clear(rewrite->events);
	json_object_foreach(object, key, value)
		write_table(rewrite, key, value);
	return 0;
}

static int write_as_json(json_t *object, size_t line UNUSED, void *context)
{
	struct rewrite *rewrite = context;

	if (is_report(object))
		cut_tables(rewrite, object);
	if (is_report(object) || shows_event(rewrite))
		output_stream_row(rewrite->output, NULL, object);
	return 0;
}

static int write_as_slice(json_t *object, size_t line, void *context)
{
	static const char *const drawn[] = { "event",	 "type",   "name",	"cpu",
					     "start_ns", "end_ns", "start_time" };
	struct rewrite *rewrite = context;
	json_auto_t *details = json_copy(object);
	json_int_t start, end;
	const char *type, *name;
	int cpu;

	if (is_report(object) || !shows_event(rewrite))
		return 0;
	if (json_unpack(object, "{s:s, s:s, s:i, s:I, s:I}", "type", &type, "name", &name, "cpu",
			&cpu, "start_ns", &start, "end_ns", &end) ||
	    cpu < 0 || start < 0 || end < start)
		return infile_error(
			&rewrite->saved->file, line,
			"the event lacks a valid type, name, cpu, start_ns or end_ns; mend "
			"the line, or remove it");
	for (size_t i = 0; i < ARRAY_SIZE(drawn); i++)
		json_object_del(details, drawn[i]);
	timeline_add_slice(rewrite->output->timeline,
			   &(struct cpu_slice){ cpu, type,
						saved_name(rewrite->saved, name, strlen(name)),
						start, end, details });
	return 0;
}

int saved_rewrite(struct saved *saved, struct output *output, size_t top)
{
	json_auto_t *events = json_array();
	struct rewrite rewrite = { saved, output, top ?: SIZE_MAX, .events = events };
	int err;

	if (output->timeline) {
		err = saved_each_object(saved, write_as_slice, &rewrite) ?:
			      output_report(output, &saved->report);
	} else {
		err = saved_each_object(
			saved, output->format == FORMAT_JSON ? write_as_json : write_as_text,
			&rewrite);
		write_table(&rewrite, "events", events);
		output_tell_losses(output, &saved->report);
	}
	if (!err && rewrite.left_out)
		log_info("--top %zu left out %zu row%s.", top, rewrite.left_out,
			 rewrite.left_out == 1 ? "" : "s");
	return err;
}
