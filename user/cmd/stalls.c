#include "base/util.h"
#include "cmd/command.h"
#include "cmd/wait_options.h"

#define DEFAULT_MIN_NS (100 * NS_PER_MS)

static const struct argp_option own_options[] = {
	{ .doc = "Which stalls:", .group = 1 },
	{ "min-block-time", 'm', "US", 0, "At least so many microseconds long (100000)", 1 },
	{ "user-threads-only", 'u', NULL, 0, "Not those of kernel threads", 1 },
	{ "kernel-threads-only", 'k', NULL, 0, "Only those of kernel threads", 1 },
	{ "idle", KEY_IDLE, NULL, 0, "Long waits for work too", 1 },
	STACK_OPTIONS,
	{ "frequency", 'F', "HZ", 0, "Samples of running time, per second and CPU (499)", 2 },
	{ "top", KEY_TOP, "N", 0, "List the N longest in the summary (5)", 12 },
	{},
};

static const struct command_line line = {
	.name = "stalls",
	.description =
		"Tell each long wait, and each long absence of a thread from the place where "
		"it waits for work, with its causes. Formats: text, json, html, perfetto."
		"\vExamples:\n"
		"  bpfprof stalls -p 1234                  each stall of 100 ms, as it ends\n"
		"  bpfprof stalls -m 20ms -p 1234 -o s.html  with the threads on each path\n"
		"  bpfprof stalls --strict -- ./load-test  exit with 4 on a stall",
	.formats = TABLE_FORMATS | FORMAT_BIT(FORMAT_HTML) | FORMAT_BIT(FORMAT_PERFETTO),
	.options = own_options,
};

static struct waits_settings stalls_defaults(void)
{
	struct waits_settings settings = waits_defaults();

	settings.view = VIEW_CAUSES;
	settings.stalls = true;
	settings.filter.objects = true;
	settings.filter.min_ns = DEFAULT_MIN_NS;
	return settings;
}

static int stalls_main(int argc, char **argv)
{
	return run_waits(line, stalls_defaults(), argc, argv);
}

static int stalls_probe(const struct run_options *options)
{
	return probe_waits(stalls_defaults(), options);
}

const struct command stalls_command = {
	.name = "stalls",
	.summary = "Explain each slow request as it ends",
	.main = stalls_main,
	.probe = stalls_probe,
};
