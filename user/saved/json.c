/* JSON reports: one on each line, or laid out by a tool such as jq. */
#include "base/cleanup.h"
#include "base/util.h"
#include "out/output.h"
#include "saved/readers.h"

static size_t count_lines(const char *from, const char *to)
{
	size_t count = 0;

	while ((from = memchr(from, '\n', to - from))) {
		count++;
		from++;
	}
	return count;
}

/* A list of objects is what `jq -s` makes of a file. */
static int take_value(const struct saved *saved, json_t *value, size_t line, take_object take,
		      void *context)
{
	bool list = json_is_array(value);
	int err = 0;

	for (size_t i = 0; !err && i < (list ? json_array_size(value) : 1); i++) {
		json_t *object = list ? json_array_get(value, i) : value;

		if (!json_is_object(object))
			return saved_error(saved, line,
					   "this is no JSON object; give what --format json wrote");
		err = take(object, line, context);
	}
	return err;
}

int saved_each_object(const struct saved *saved, take_object take, void *context)
{
	const char *at = saved->text, *counted = at;
	size_t line = 1;

	while (*(at += strspn(at, " \t\r\n" UTF8_BOM))) {
		json_error_t error;
		json_auto_t *value =
			json_loadb(at, saved->end - at,
				   JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &error);
		int err;

		line += count_lines(counted, at);
		counted = at;
		if (!value) {
			/* A line that was cut short is only found out on the next. */
			bool one_line = at[0] == '{' && at[1] == '"';

			return saved_error(saved, one_line ? line : line + MAX(error.line, 1) - 1,
					   "bad JSON: %s; mend the line, or remove it", error.text);
		}
		err = take_value(saved, value, line, take, context);
		if (err)
			return err;
		at += error.position;
	}
	return 0;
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
		return saved_error(saved, line,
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
			return saved_error(saved, line, "the loss \"%s\" has no count; give it one",
					   name);
		report_add_loss(&saved->report, intern_bytes(saved->pool, &kind, sizeof(kind)),
				json_integer_value(count));
		if (saved->report.losses.len > MAX_LOSS_KINDS)
			return saved_error(saved, line, "more than %d kinds of loss; remove some",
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
	static const char *const known[] = { "schema", "command", "start_ns", "duration_ns",
					     "losses", "advice",  "remarks",  "rows" };

	json_object_clear(saved->report.fields);
	if (saved->reports > 1)
		return;
	json_object_update(saved->report.fields, object);
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		json_object_del(saved->report.fields, known[i]);
}

static int read_rows(struct saved *saved, const json_t *rows, size_t line)
{
	const json_t *row;
	size_t index;

	if (!json_is_array(rows))
		return saved_error(
			saved, line,
			"\"rows\" is missing, or no list; give what --format json wrote");
	json_array_foreach(rows, index, row) {
		const char *fault = read_json_row(saved, row);

		if (fault)
			return saved_error(saved, line,
					   "in row %zu, %s; mend the row, or remove it", index + 1,
					   fault);
	}
	return 0;
}

static int read_command(struct saved *saved, const json_t *object, size_t line)
{
	const json_t *schema = json_object_get(object, "schema");
	const char *command = json_string_value(json_object_get(object, "command"));
	struct report *report = &saved->report;

	if (json_number_value(schema) > JSON_SCHEMA)
		return saved_error(
			saved, line,
			"schema %g is newer than schema %d, which this bpfprof reads; use "
			"a newer bpfprof",
			json_number_value(schema), JSON_SCHEMA);
	if (json_number_value(schema) != JSON_SCHEMA)
		return saved_error(saved, line,
				   "\"schema\" is not the number %d; give what --format json wrote",
				   JSON_SCHEMA);
	if (!command)
		return saved_error(
			saved, line,
			"the report names no \"command\"; give what --format json wrote");
	if (report->command && !streq(report->command, command))
		return saved_error(
			saved, line,
			"a report of %s follows one of %s; keep each command's in a file "
			"of its own",
			command, report->command);
	report->command = intern(saved->pool, command);
	saved->profile.wall = streq(command, "wall");
	if (saved->profile.wall || streq(command, "offwake") || streq(command, "why"))
		report->profile = &saved->profile;
	return 0;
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
		return saved_error(saved, line,
				   "\"start_ns\" or \"duration_ns\" is not a time; give whole "
				   "nanoseconds");
	return 0;
}

static int read_object(json_t *object, size_t line, void *context)
{
	struct saved *saved = context;
	int err;

	if (!is_report(object)) {
		saved->events++;
		if (json_is_string(json_object_get(object, "event")))
			return 0;
		return saved_error(
			saved, line,
			"this object has no \"schema\", so it is no report of bpfprof's; "
			"give what --format json wrote");
	}
	saved->reports++;
	err = read_command(saved, object, line) ?: read_times(saved, object, line);
	err = err ?: read_losses(saved, object, line);
	if (err || !saved->report.profile)
		return err;
	read_remarks(saved, object);
	read_fields(saved, object);
	return read_rows(saved, json_object_get(object, "rows"), line);
}

int read_json(struct saved *saved)
{
	int err = saved_each_object(saved, read_object, saved);

	if (!err && !saved->reports)
		return log_error(-EINVAL,
				 "%s has events but not the report that ends them, so it was cut "
				 "short; save it again with -o",
				 saved->name);
	return err;
}
