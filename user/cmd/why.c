#include "cmd/command.h"
#include "cmd/wait_options.h"

static const struct argp_option own_options[] = {
	{ .doc = "Which waits:", .group = 1 },
	THREAD_OPTIONS,
	LENGTH_OPTIONS,
	{ "chain", KEY_CHAIN, "N", 0, "Stop after N wakers, at most 6 (default: never)", 1 },
	{ "path", KEY_PATH, NULL, 0, "Show the critical path of COMMAND too", 1 },
	STACK_OPTIONS,
	{ "frequency", 'F', "HZ", 0, "Samples of running time, per second and CPU (499)", 2 },
	{ "no-objects", KEY_NO_OBJECTS, NULL, OPTION_HIDDEN, NULL, 2 },
	{ "top", KEY_TOP, "N", 0, "Only the N largest (in text: 10)", 12 },
	HIST_OPTION,
	{},
};

static const struct command_line line = {
	.name = "why",
	.description = "Follow each wait through the threads that woke it, and rank the root "
		       "causes. Formats: text, json, html, svg."
		       "\vExamples:\n"
		       "  bpfprof why -p 1234 5         what held one process up in five seconds\n"
		       "  bpfprof why -m 10000 -- make  only waits of 10 ms or more\n"
		       "  bpfprof why --path -- make    the critical path of a build",
	.formats = TABLE_FORMATS | FORMAT_BIT(FORMAT_HTML) | FORMAT_BIT(FORMAT_SVG),
	.options = own_options,
};

static struct waits_settings why_defaults(void)
{
	struct waits_settings settings = waits_defaults();

	settings.view = VIEW_CAUSES;
	settings.filter.objects = true;
	return settings;
}

static int why_main(int argc, char **argv)
{
	return run_waits(line, why_defaults(), argc, argv);
}

static int why_probe(const struct run_options *options)
{
	return probe_waits(why_defaults(), options);
}

const struct command why_command = {
	.name = "why",
	.summary = "Follow waits to their root causes",
	.main = why_main,
	.probe = why_probe,
};
