#include <sys/stat.h>

#include "agent/history/answer.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "cmd/command.h"
#include "out/style.h"
#include "saved/rewrite.h"
#include "saved/stalls.h"
#include "out/diff.h"
#include "model/wait_groups.h"

enum {
	KEY_DIFF = 256,
	KEY_COUNTS,
	KEY_TOP,
	KEY_UNIT,
	KEY_VIEW,
	/* These are named as in a question to the history. */
	KEY_FROM,
	KEY_TO,
	KEY_SECONDS,
	KEY_PID,
	KEY_COMM,
	KEY_CGROUP,
	KEY_IDLE,
};

static const struct argp_option own_options[] = {
	{ .doc = "Input:", .group = 1 },
	{ "input", 'i', "FILE", 0, "JSON reports, folded stacks or a --data-dir; - is stdin", 1 },
	{ "diff", KEY_DIFF, "BASE", 0, "Show what changed since this earlier profile", 1 },
	{ "unit", KEY_UNIT, "UNIT", 0, "Of a folded file's counts: ns, us (default), ms, s", 1 },
	{ "counts", KEY_COUNTS, "N", 0, "On each folded line: 1, or 2 as --diff writes", 1 },
	{ .doc = "From the agent's --data-dir:", .group = 2 },
	{ "view", KEY_VIEW, "VIEW", 0, "offwake (default), why, stalls", 2 },
	{ "from", KEY_FROM, "TIME", 0, "Unix seconds, or as 2026-03-01T03:12:00Z", 2 },
	{ "to", KEY_TO, "TIME", 0, "Likewise", 2 },
	{ "seconds", KEY_SECONDS, "SECONDS", 0, "The length, in place of either or both", 2 },
	{ "pid", KEY_PID, "PID[,PID]", 0, "Only these processes", 2 },
	{ "comm", KEY_COMM, "NAME", 0, "Only threads of this name", 2 },
	{ "cgroup", KEY_CGROUP, "PATH", 0, "Only this cgroup and those below it", 2 },
	{ "idle", KEY_IDLE, "WHICH", 0, "show (default), or hide the waits that look idle", 2 },
	{ "delimited", 'd', NULL, 0, "In folded, put - between user and kernel frames", 12 },
	{ "top", KEY_TOP, "N", 0, "Only the N largest (in text: 20)", 12 },
	{},
};

struct settings {
	struct run_options options;
	const char *input, *base;
	uint64_t top, unit_ns, counts;
	bool delimit;
	struct question question;
	const char *asked; /* the name of an option that is only for a history */
};

static int parse_unit(const char *value, uint64_t *unit_ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s", NULL };
	static const uint64_t sizes[] = { 1, NS_PER_US, NS_PER_MS, NS_PER_S };
	int chosen = parse_choice("--unit", value, units);

	*unit_ns = sizes[MAX(chosen, 0)];
	return MIN(chosen, 0);
}

static int parse_question(struct settings *settings, int key, const char *value)
{
	const struct argp_option *option = own_options;

	if (key < KEY_VIEW || key > KEY_IDLE)
		return OPTION_UNKNOWN;
	while (option->key != key)
		option++;
	settings->asked = option->name;
	if (key == KEY_VIEW)
		return history_view_parse("--view", value, &settings->question.view);
	return question_set(&settings->question, "--", option->name, value);
}

static int parse_option(int key, const char *value, void *context)
{
	struct settings *settings = context;

	switch (key) {
	case OPTION_POSITIONAL:
	case 'i':
		if (settings->input)
			return log_usage("'%s' is a second input; compare two with --diff, or add "
					 "them up with cat FILE... | bpfprof report -i -",
					 value);
		settings->input = value;
		return 0;
	case KEY_DIFF:
		settings->base = value;
		return 0;
	case 'd':
		settings->delimit = true;
		return 0;
	case KEY_TOP:
		return parse_number("--top", value, 1, INT32_MAX, &settings->top);
	case KEY_COUNTS:
		return parse_number("--counts", value, 1, 2, &settings->counts);
	case KEY_UNIT:
		return parse_unit(value, &settings->unit_ns);
	default:
		return parse_question(settings, key, value);
	}
}

static int check_inputs(const struct settings *settings)
{
	if (!settings->input)
		return log_usage("no input given; name a saved report with -i FILE");
	if (settings->base && settings->counts == 2)
		return log_usage("a file with two counts holds its own base; leave out --diff");
	if (settings->base && streq(settings->base, "-") && streq(settings->input, "-"))
		return log_usage("-i and --diff cannot both read stdin; put one in a file");
	return 0;
}

static int check_format(const struct saved *saved, enum format format)
{
	char offered[80] = "", *end = offered;

	if (saved_formats(saved) & FORMAT_BIT(format))
		return 0;
	for (enum format other = 0; other < FORMAT_COUNT; other++)
		if (saved_formats(saved) & FORMAT_BIT(other))
			end = stpcpy(stpcpy(end, *offered ? ", " : ""), format_name(other));
	if (saved->report.profile)
		return log_usage(
			"%s holds sums, and %s needs each event's time; trace with --format "
			"%s, or choose from %s",
			saved->file.name, format_name(format), format_name(format), offered);
	return log_usage("%s is a report of %s, which has no data for %s; choose from %s",
			 saved->file.name, saved->report.command, format_name(format), offered);
}

static int read_input(struct saved *saved)
{
	int err = saved_read(saved);

	if (!err && saved->folded && !saved->profile.rows)
		log_warning("%s is empty; if it should not be, save it again", saved->file.name);
	if (!err && saved->report.profile && saved->reports > 1)
		log_info("Adding up the %zu reports of %s.", saved->reports, saved->file.name);
	return err;
}

static void remark_on_lengths(struct report *report, const struct report *base)
{
	uint64_t ns = report->end_ns - report->start_ns, base_ns = base->end_ns - base->start_ns;

	if (ns && base_ns && MAX(ns, base_ns) - MIN(ns, base_ns) > base_ns / 10)
		report_add_remark(report, xasprintf("The base lasted %s and this profile %s; times "
						    "are not scaled to make up for that.",
						    format_duration(base_ns).text,
						    format_duration(ns).text));
}

static int set_base(struct saved *saved, struct saved *base)
{
	const struct saved *tables = saved->report.profile ? base : saved;
	struct report *report = &saved->report;

	if (!tables->report.profile)
		return log_usage(
			"%s is a report of %s, which has no stacks to compare; --diff takes "
			"those of offwake, wall and why, and folded files",
			tables->file.name, tables->report.command);
	if (saved->profile.rows && base->profile.rows && saved->profile.wall != base->profile.wall)
		return log_usage("only one of %s and %s is a wall profile; compare two of a kind",
				 saved->file.name, base->file.name);
	saved->profile.wall = saved->profile.rows ? saved->profile.wall : base->profile.wall;
	saved->profile.base = &base->profile;
	vec_each(loss, &base->report.losses) {
		autofree char *name = xasprintf("base_%s", loss->kind->name);
		struct loss_kind kind = { intern(saved->pool, name), loss->kind->advice };

		report_add_loss(report, intern_bytes(saved->pool, &kind, sizeof(kind)),
				loss->count);
	}
	remark_on_lengths(report, &base->report);
	report->command = "diff";
	json_object_clear(report->fields);
	row_set_number(report->fields, "base_duration_ns",
		       (int64_t)(base->report.end_ns - base->report.start_ns));
	return 0;
}

/* Leaves the stacks that the text would show, so that all formats have the same ones. */
static void keep_top(struct saved *saved, struct saved *base, size_t top)
{
	struct profile *profile = &saved->profile;
	struct profile *earlier =
		profile->base == &saved->earlier ? &saved->earlier : &base->profile;
	const size_t dropped = profile->base ? profile_keep_changes(profile, earlier, top) :
					       profile_keep_groups(profile, top, saved->pool);
	char *remark;

	if (!dropped)
		return;
	remark = xasprintf("--top %zu left out %zu stack%s%s, with %s.", top, dropped,
			   dropped == 1 ? "" : "s", profile->base ? " that changed less" : "",
			   format_duration(total_ns(&profile->left_out)).text);
	log_info("%s", remark);
	report_add_remark(&saved->report, remark);
}

static int write_output(const struct settings *settings, struct saved *saved, struct saved *base,
			struct output *output)
{
	/* A profile has no room for all that the rows of why say. */
	bool verbatim = output->format == FORMAT_JSON && streq(saved->report.command, "why");

	if (!saved->report.profile && streq(saved->report.command, "stalls") &&
	    output->format != FORMAT_JSON)
		return saved_write_stalls(saved, output, settings->top);
	if (!saved->report.profile || verbatim)
		return saved_rewrite(saved, output, settings->top);
	infile_close(&saved->file);
	if (saved->folded && output->format == FORMAT_HTML)
		report_add_remark(
			&saved->report,
			xstrdup("This page was made from a folded file, which has no room "
				"for losses."));
	if (output->format == FORMAT_TEXT)
		saved->profile.top = settings->top;
	else if (settings->top)
		keep_top(saved, base, settings->top);
	saved->profile.delimit |= settings->delimit;
	return output_report(output, &saved->report);
}

static int convert(const struct settings *settings, struct pool *pool)
{
	const struct run_options *options = &settings->options;
	cleanup_with(saved_free) struct saved saved = { .path = settings->input,
							.pool = pool,
							.unit_ns = settings->unit_ns,
							.counts = settings->counts };
	cleanup_with(saved_free) struct saved base = { .path = settings->base,
						       .pool = pool,
						       .unit_ns = settings->unit_ns,
						       .counts = settings->counts };
	cleanup_with(output_close) struct output output = {};
	int err = output_open(&output, options->output, options->format);

	err = err ?: read_input(&saved);
	err = err ?: check_format(&saved, options->format);
	if (!err && settings->base)
		err = read_input(&base) ?: set_base(&saved, &base);
	infile_close(&base.file);
	err = err ?: write_output(settings, &saved, &base, &output);
	return err ?: output_finish(&output, options->strict);
}

static bool is_directory(const char *path)
{
	struct stat about;

	return !streq(path, "-") && stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

static int check_question(const struct settings *settings)
{
	const struct question *question = &settings->question;
	const char *format = format_name(settings->options.format);

	if (settings->base)
		return log_usage("--diff compares files; save each range with -o FILE.json first");
	return question_check(question, "--") ?:
		       MIN(format_choose(format, NULL, history_view_formats(question->view)), 0);
}

DEFINE_CLEANUP(struct answer *, answer_free)

static int read_history(struct settings *settings)
{
	const struct run_options *options = &settings->options;
	cleanup_with(answer_free_at) struct answer *answer = NULL;
	cleanup_with(output_close) struct output output = {};
	cleanup_with(db_close) struct db db = {};
	int err = check_question(settings);

	settings->question.top = settings->top;
	err = err ?: db_open_for_reading(&db, settings->input);
	err = err ?: output_open(&output, options->output, options->format);
	err = err   ?:
		      history_answer(&(struct dictionary){ .db = &db }, &settings->question, false,
				     &answer);
	if (err)
		return err;
	answer->saved.profile.delimit = settings->delimit;
	return answer_write(answer, &output, output_report) ?:
							      output_finish(&output, options->strict);
}

static int read_any(struct settings *settings, struct pool *pool)
{
	if (is_directory(settings->input))
		return read_history(settings);
	if (settings->asked)
		return log_usage("--%s is for a history, and %s is no directory; name the agent's "
				 "--data-dir with -i",
				 settings->asked, settings->input);
	return convert(settings, pool);
}

static int report_main(int argc, char **argv)
{
	static const struct command_line line = {
		.name = "report",
		.arguments = "-i FILE",
		.description =
			"Turn a saved JSON report or a folded file into another format: text, "
			"json, "
			"folded, html, svg, pprof, or for stalls and kwork timehist perfetto. It "
			"needs no "
			"privileges.\vExamples:\n"
			"  bpfprof report -i waits.json -o waits.html      a flame graph\n"
			"  bpfprof report -i bcc.folded -o waits.pb.gz     for go tool pprof\n"
			"  bpfprof report -i new.json --diff old.json      what grew\n"
			"  bpfprof report -i /var/lib/bpfprof --view why   from the agent's "
			"history",
		.groups = OPTIONS_OUTPUT,
		.formats = PROFILE_FORMATS | FORMAT_BIT(FORMAT_PERFETTO),
		.options = own_options,
		.parse = parse_option,
	};
	struct settings settings = { .unit_ns = NS_PER_US };
	struct pool pool = {};
	int result = options_parse(&line, argc, argv, &settings.options, &settings);

	result = result ?: check_inputs(&settings);
	result = result ?: read_any(&settings, &pool);
	question_free(&settings.question);
	pool_free(&pool);
	options_free(&settings.options);
	return result;
}

const struct command report_command = {
	.name = "report",
	.summary = "Turn a saved report into another format, or compare two",
	.main = report_main,
};
