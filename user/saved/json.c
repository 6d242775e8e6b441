/* JSON reports: one on each line, or laid out by a tool such as jq. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/util.h"
#include "out/output.h"
#include "saved/readers.h"
#include "saved/row_text.h"

/* Returns NULL if it is bad, and tells why. */
static json_t *parse_whole(struct saved *saved, const struct json_piece *piece)
{
	json_error_t error;
	json_t *object = json_loadb(piece->text, piece->size, JSON_REJECT_DUPLICATES, &error);
	/* A line that was cut short is only found out on the next. */
	const bool one_line = piece->text[1] == '"';

	if (!object)
		infile_error(&saved->file, piece->line + (one_line ? 0 : MAX(error.line, 1) - 1),
			     "bad JSON: %s; mend the line, or remove it", error.text);
	return object;
}

int saved_each_object(struct saved *saved, take_object take, void *context)
{
	struct json_piece piece;
	int found;

	infile_rewind(&saved->file);
	while ((found = infile_next_object(&saved->file, SIZE_MAX, &piece)) > 0) {
		json_auto_t *object = parse_whole(saved, &piece);
		int err = object ? take(object, piece.line, context) : -EINVAL;

		if (err)
			return err;
	}
	return found;
}

static bool is_count(const json_t *value)
{
	return json_is_integer(value) && json_integer_value(value) >= 0;
}

static const char *text_of(struct saved *saved, const json_t *value)
{
	return saved_name(saved, json_string_value(value), json_string_length(value));
}

static int read_losses(struct saved *saved, json_t *object, size_t line)
{
	json_t *losses = json_object_get(object, "losses");
	const json_t *count;
	const char *name;

	if (losses && !json_is_object(losses))
		return infile_error(&saved->file, line,
				    "\"losses\" is not an object; mend it, or remove it");
	json_object_foreach(losses, name, count) {
		const json_t *advice = json_object_get(json_object_get(object, "advice"), name);
		struct loss_kind kind = {
			intern(saved->pool, name),
			json_is_string(advice) ? text_of(saved, advice) :
						 "this was lost when the report was made; the "
						 "command's page in the manual says what it means",
		};

		if (!is_count(count))
			return infile_error(&saved->file, line,
					    "the loss \"%s\" has no count; give it one", name);
		report_add_loss(&saved->report, intern_bytes(saved->pool, &kind, sizeof(kind)),
				json_integer_value(count));
		if (saved->report.losses.len > MAX_LOSS_KINDS)
			return infile_error(&saved->file, line,
					    "more than %d kinds of loss; remove some",
					    MAX_LOSS_KINDS);
	}
	return 0;
}

static void read_remarks(struct saved *saved, const json_t *object)
{
	const json_t *remark;
	size_t index;

	json_array_foreach(json_object_get(object, "remarks"), index, remark) {
		const char *text = json_is_string(remark) ? text_of(saved, remark) : NULL;
		bool fresh = false;

		if (text)
			number_of(&saved->remarks, text, strlen(text), &fresh);
		if (fresh)
			report_add_remark(&saved->report, xstrdup(text));
	}
}

/* Members that we do not know cannot be added up, so only a lone report keeps them. */
static void read_fields(struct saved *saved, json_t *object)
{
	static const char *const known[] = { "schema",	   "command", "start_ns", "duration_ns",
					     "losses",	   "advice",  "remarks",  "rows",
					     "start_time", "host",    "target" };

	json_object_clear(saved->report.fields);
	if (saved->reports > 1)
		return;
	json_object_update(saved->report.fields, object);
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		json_object_del(saved->report.fields, known[i]);
}

static int read_row(struct saved *saved, const json_t *row, size_t index, size_t line)
{
	const char *fault = saved->report.profile ? read_json_row(saved, row) : NULL;

	return fault ? infile_error(&saved->file, line,
				    "in row %zu, %s; mend the row, or remove it", index + 1,
				    fault) :
		       0;
}

static int read_rows(struct saved *saved, const json_t *rows, size_t line)
{
	int err = 0;

	if (!json_is_array(rows))
		return infile_error(
			&saved->file, line,
			"\"rows\" is missing, or no list; give what --format json wrote");
	for (size_t i = 0; i < json_array_size(rows) && !err; i++)
		err = read_row(saved, json_array_get(rows, i), i, line);
	return err;
}

static int read_command(struct saved *saved, const json_t *object, size_t line)
{
	const json_t *schema = json_object_get(object, "schema");
	const char *command = json_string_value(json_object_get(object, "command"));
	struct report *report = &saved->report;

	if (json_number_value(schema) > JSON_SCHEMA)
		return infile_error(
			&saved->file, line,
			"schema %g is newer than schema %d, which this bpfprof reads; use "
			"a newer bpfprof",
			json_number_value(schema), JSON_SCHEMA);
	if (json_number_value(schema) != JSON_SCHEMA)
		return infile_error(
			&saved->file, line,
			"\"schema\" is not the number %d; give what --format json wrote",
			JSON_SCHEMA);
	if (!command)
		return infile_error(
			&saved->file, line,
			"the report names no \"command\"; give what --format json wrote");
	if (report->command && !streq(report->command, command))
		return infile_error(
			&saved->file, line,
			"a report of %s follows one of %s; keep each command's in a file "
			"of its own",
			command, report->command);
	report->command = intern(saved->pool, command);
	saved->profile.wall = streq(command, "wall");
	if (saved->profile.wall || streq(command, "offwake") || streq(command, "why"))
		report->profile = &saved->profile;
	return 0;
}

static const char *text_or_null(struct saved *saved, const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	return json_is_string(value) ? text_of(saved, value) : NULL;
}

int saved_provenance(struct saved *saved, const json_t *object, size_t line,
		     struct provenance *provenance)
{
	const json_t *time = json_object_get(object, "start_time");
	uint64_t unix_ns;

	*provenance = (struct provenance){ .host = text_or_null(saved, object, "host"),
					   .target = text_or_null(saved, object, "target") };
	if (!time || json_is_null(time))
		return 0;
	if (!clock_read_rfc3339(json_string_value(time) ?: "", &unix_ns))
		return infile_error(&saved->file, line,
				    "\"start_time\" is not a time; write it as "
				    "2026-03-01T13:02:07.25Z, or remove it");
	provenance->unix_offset_ns =
		(int64_t)(unix_ns - json_integer_value(json_object_get(object, "start_ns")));
	return 0;
}

/*
 * A sum keeps only what is true of all its reports. It has a time if each begins where the last
 * ended, as under --interval. Names are interned, so equal ones are the same pointer.
 */
static int read_provenance(struct saved *saved, const json_t *object, size_t line)
{
	struct provenance own, *all = &saved->report.provenance;
	uint64_t start_ns = json_integer_value(json_object_get(object, "start_ns"));
	int err = saved_provenance(saved, object, line, &own);

	if (saved->reports == 1)
		*all = own;
	else if (start_ns != saved->report.end_ns || !own.unix_offset_ns)
		all->unix_offset_ns = 0;
	all->host = all->host == own.host ? own.host : NULL;
	all->target = all->target == own.target ? own.target : NULL;
	return err;
}

static int read_times(struct saved *saved, const json_t *object, size_t line)
{
	const json_t *start = json_object_get(object, "start_ns");
	const json_t *duration = json_object_get(object, "duration_ns");
	struct report *report = &saved->report;

	if (saved->reports == 1)
		report->start_ns = report->end_ns = json_integer_value(start);
	report->end_ns += json_integer_value(duration);
	if ((duration && !is_count(duration)) || (start && !is_count(start)) ||
	    report->end_ns > INT64_MAX)
		return infile_error(&saved->file, line,
				    "\"start_ns\" or \"duration_ns\" is not a time; give whole "
				    "nanoseconds");
	return 0;
}

static int read_object(struct saved *saved, json_t *object, size_t line)
{
	int err;

	if (!is_report(object)) {
		saved->events++;
		if (json_is_string(json_object_get(object, "event")))
			return 0;
		if (json_object_get(object, "op"))
			return infile_error(
				&saved->file, line,
				"this is a record of pmu-sched-audit --save; read it with "
				"bpfprof pmu-sched-audit --replay");
		return infile_error(
			&saved->file, line,
			"this object has no \"schema\", so it is no report of bpfprof's; "
			"give what --format json wrote");
	}
	saved->reports++;
	err = read_command(saved, object, line) ?: read_provenance(saved, object, line);
	err = err ?: read_times(saved, object, line);
	err = err ?: read_losses(saved, object, line);
	if (err || !saved->report.profile)
		return err;
	read_remarks(saved, object);
	read_fields(saved, object);
	return read_rows(saved, json_object_get(object, "rows"), line);
}

/* Only the parser of the whole can say what is wrong with bad JSON, and where. */
static int read_piece(struct saved *saved, const struct json_piece *piece)
{
	struct row_text rows;
	json_auto_t *object = parse_without_rows(piece, &rows);
	size_t index = 0;
	int err;

	if (!object) {
		object = parse_whole(saved, piece);
		return object ? read_object(saved, object, piece->line) : -EINVAL;
	}
	err = read_object(saved, object, piece->line);
	for (json_t *row; !err && (row = parse_next_row(&rows)); json_decref(row))
		err = is_report(object) ? read_row(saved, row, index++, piece->line) : 0;
	if (rows.broken)
		json_decref(parse_whole(saved, piece));
	return rows.broken ? -EINVAL : err;
}

int read_json(struct saved *saved)
{
	struct json_piece piece;
	int err;

	while ((err = infile_next_object(&saved->file, SIZE_MAX, &piece)) > 0 &&
	       !(err = read_piece(saved, &piece)))
		continue;
	if (!err && !saved->reports)
		return log_error(-EINVAL,
				 "%s has events but not the report that ends them, so it was cut "
				 "short; save it again with -o",
				 saved->file.name);
	return err;
}
