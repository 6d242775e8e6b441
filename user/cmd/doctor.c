#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "cmd/command.h"
#include "cmd/doctor_process.h"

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

/* Lies in memory that is shared with the process that fills it. */
struct finding {
	struct captured_log said;
	int err;
	bool done;
};

struct trial {
	const struct command *command;
	const struct run_options *options;
};

static int try_command(void *context)
{
	const struct trial *trial = context;

	return trial->command->probe(trial->options);
}

static void examine(const struct command *command, const struct run_options *options,
		    struct finding *finding)
{
	finding->err =
		log_collect(&finding->said, try_command, &(struct trial){ command, options });
	finding->done = true;
}

/* `chosen` has a bit for each place in the table that was asked for; none means all. */
static bool is_chosen(uint64_t chosen, size_t place)
{
	return commands[place]->probe && (!chosen || chosen >> place & 1);
}

struct question {
	uint64_t chosen;
	id_list pids;
};

static int parse_command(int key, const char *name, void *context)
{
	struct question *question = context;

	if (key == 'p')
		return parse_ids("-p", name, &question->pids);
	if (key != OPTION_POSITIONAL)
		return OPTION_UNKNOWN;
	for (size_t i = 0; commands[i]; i++) {
		if (commands[i]->probe && streq(commands[i]->name, name)) {
			question->chosen |= UINT64_C(1) << i;
			return 0;
		}
	}
	return log_usage(
		"'%s' is no command that needs the kernel; run bpfprof doctor alone to see "
		"those",
		name);
}

/* Commands that share a probe share its finding. `place` is chosen. */
static size_t first_alike(uint64_t chosen, size_t place)
{
	size_t first = 0;

	while (!is_chosen(chosen, first) || commands[first]->probe != commands[place]->probe)
		first++;
	return first;
}

/* Side by side, as most of the time goes to the verifier, and to waiting for programs to detach. */
static void examine_all(const struct run_options *options, uint64_t chosen,
			struct finding *findings)
{
	signal(SIGCHLD, SIG_DFL);
	for (size_t i = 0; commands[i]; i++) {
		pid_t child;

		if (!is_chosen(chosen, i) || first_alike(chosen, i) != i)
			continue;
		child = log_is_verbose() ? -1 : fork();
		if (child <= 0)
			examine(commands[i], options, &findings[i]);
		if (child == 0)
			_exit(0);
	}
	while (wait(NULL) > 0)
		continue;
}

static void add_row(const char *command, struct finding finding, struct table *table,
		    struct report *report)
{
	char killed[] = "its probe was killed; run doctor -v to see how far it gets";
	char *reason = !finding.done ? killed :
		       finding.err   ? finding.said.error :
				       finding.said.warning;
	bool failed = finding.err || !finding.done;
	const char *remedy = split_remedy(reason);
	json_t *row = table_add_row(table);

	row_set_text(row, "feature", command);
	row_set_text(row, "status", failed ? "unavailable" : *reason ? "limited" : "ok");
	row_set_text(row, "reason", reason);
	row_set_text(row, "remedy", remedy);
	if (*remedy)
		report_add_remark(report, xasprintf("For %s: %s.", command, remedy));
	report->fault |= failed;
}

static void fill_report(const struct run_options *options, uint64_t chosen, struct table *table,
			struct report *report)
{
	struct finding *findings;
	size_t count = 0;

	while (commands[count])
		count++;
	findings = mmap(NULL, count * sizeof(*findings), PROT_READ | PROT_WRITE,
			MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (findings == MAP_FAILED)
		out_of_memory();
	examine_all(options, chosen, findings);
	for (size_t i = 0; i < count; i++)
		if (is_chosen(chosen, i))
			add_row(commands[i]->name, findings[first_alike(chosen, i)], table, report);
	munmap(findings, count * sizeof(*findings));
}

static int answer(const struct run_options *options, const struct question *question,
		  struct report *report)
{
	struct table *table = report_add_table(report, "rows", NULL, columns);
	int err = 0;

	if (question->chosen || !question->pids.len)
		fill_report(options, question->chosen, table, report);
	for (size_t i = 0; i < question->pids.len && !err; i++)
		err = doctor_process(options, question->pids.at[i], table, report);
	return err;
}

static void question_free(struct question *question)
{
	vec_free(&question->pids);
}

static const struct argp_option own_options[] = {
	{ "pid", 'p', "PID[,PID]", 0, "Say which runtime these have, and what can be read of it",
	  1 },
	{},
};

static int doctor_main(int argc, char **argv)
{
	static const struct command_line line = {
		.name = "doctor",
		.arguments = "[COMMAND...]",
		.description = "Try each command, or those named, on this machine, and say whether "
			       "it works, and if "
			       "not, why and what to do. It needs no privileges, but judges by "
			       "those it has.",
		.groups = OPTIONS_KERNEL | OPTIONS_OUTPUT,
		.formats = TABLE_FORMATS,
		.options = own_options,
		.parse = parse_command,
	};
	cleanup_with(options_free) struct run_options options = {};
	cleanup_with(output_close) struct output output = {};
	cleanup_with(report_free) struct report report = {};
	cleanup_with(question_free) struct question question = {};
	int err;

	err = options_parse(&line, argc, argv, &options, &question);
	err = err ?: output_open(&output, options.output, options.format);
	if (err)
		return err;
	report_init(&report, line.name, now_ns(), 0);
	report.provenance = provenance_here(NULL);
	err = answer(&options, &question, &report);
	report.end_ns = now_ns();
	return err ?: output_report(&output, &report) ?: output_finish(&output, options.strict);
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Say which commands work here, and what to do about the others",
	.main = doctor_main,
};
