#include "cmd/command.h"
#include "cmd/wait_options.h"

static const struct argp_option own_options[] = {
	{ .doc = "Whose time:", .group = 1 },
	{ "idle", KEY_IDLE, NULL, 0, "When tracing everything, idle threads' too", 1 },
	STACK_OPTIONS,
	PROFILE_OPTIONS,
	{ "frequency", 'F', "HZ", 0, "Samples of running time, per second and CPU (499)", 2 },
	{},
};

static const struct command_line line = {
	.name = "wall",
	.description = "Show all of each thread's time: running, runnable and blocked. Formats: "
		       "text, json, folded, html, svg, pprof, perfetto."
		       "\vExamples:\n"
		       "  bpfprof wall -p 1234 5           five seconds of one process\n"
		       "  bpfprof wall -o a.html -- make   a command, as a flame graph",
	.formats = PROFILE_FORMATS | FORMAT_BIT(FORMAT_PERFETTO),
	.options = own_options,
};

static struct waits_settings wall_defaults(void)
{
	struct waits_settings settings = waits_defaults();

	settings.view = VIEW_WALL;
	return settings;
}

static int wall_main(int argc, char **argv)
{
	return run_waits(line, wall_defaults(), argc, argv);
}

int wall_probe(const struct run_options *options)
{
	return probe_waits(wall_defaults(), options);
}

const struct command wall_command = {
	.name = "wall",
	.summary = "Show all of each thread's time, on and off the CPU",
	.main = wall_main,
	.probe = wall_probe,
};
