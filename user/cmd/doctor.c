#include "base/cleanup.h"
#include "base/util.h"
#include "cmd/command.h"

static const struct column columns[] = {
	{ .key = "feature", .title = "COMMAND" },
	{ .key = "status", .title = "STATUS" },
	{ .key = "reason", .title = "REASON" },
	{},
};

/* Cuts "cause; remedy" in two, and returns the remedy. */
static const char *split_remedy(char *message)
{
	char *border = strstr(message, "; ");

	if (!border)
		return "";
	*border = '\0';
	return border + 2;
}

static void examine(const struct command *command, const struct run_options *options,
		    struct table *table, struct report *report)
{
	json_t *row = table_add_row(table);
	struct captured_log said;
	const char *remedy;
	char *reason;
	int err;

	log_capture(&said);
	err = command->probe(options);
	log_capture(NULL);
	reason = err ? said.error : said.warning;
	remedy = split_remedy(reason);
	row_set_text(row, "feature", command->name);
	row_set_text(row, "status", err ? "unavailable" : *reason ? "limited" : "ok");
	row_set_text(row, "reason", reason);
	row_set_text(row, "remedy", remedy);
	if (*remedy)
		report_add_remark(report, xasprintf("For %s: %s.", command->name, remedy));
	report->fault |= err != 0;
}

static int doctor_main(int argc, char **argv)
{
	static const struct command_line line = {
		.name = "doctor",
		.description = "Try each command on this machine, and say whether it works, and if "
			       "not, why and what to do. It needs no privileges, but judges by "
			       "those it has.",
		.groups = OPTIONS_KERNEL | OPTIONS_OUTPUT,
		.formats = TABLE_FORMATS,
	};
	cleanup_with(options_free) struct run_options options = {};
	cleanup_with(output_close) struct output output = {};
	cleanup_with(report_free) struct report report = {};
	struct table *table;
	int err;

	err = options_parse(&line, argc, argv, &options, NULL);
	err = err ?: output_open(&output, options.output, options.format);
	if (err)
		return err;
	report_init(&report, line.name, now_ns(), 0);
	table = report_add_table(&report, "rows", NULL, columns);
	for (const struct command *const *command = commands; *command; command++)
		if ((*command)->probe)
			examine(*command, &options, table, &report);
	report.end_ns = now_ns();
	return output_report(&output, &report) ?: output_finish(&output, options.strict);
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Say which commands work here, and what to do about the others",
	.main = doctor_main,
};
