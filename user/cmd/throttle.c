#include "base/cleanup.h"
#include "cmd/command.h"
#include "pmu/throttle/recording.h"

enum {
	KEY_SCRIPT = 256
};

struct settings {
	struct throttle_options throttle;
	const char *input;
};

static int parse(int key, const char *value, void *context)
{
	struct settings *settings = context;

	switch (key) {
	case 'i':
		settings->input = value;
		return 0;
	case 'S':
		settings->throttle.summary_only = true;
		return 0;
	case KEY_SCRIPT:
		settings->throttle.script = value;
		return 0;
	default:
		return OPTION_UNKNOWN;
	}
}

static const struct argp_option own_options[] = {
	{ "input", 'i', "FILE", 0, "Read a perf.data instead of tracing; - is stdin", 0 },
	{ "summary", 'S', NULL, 0, "Leave out the line for each event", 0 },
	{ "script", KEY_SCRIPT, "FILE.py", 0, "Call its throttle() and unthrottle() instead", 0 },
	{},
};

static const struct command_line line = {
	.name = "throttle",
	.description =
		"Show each time that the kernel throttles a perf event, whose it is, and how "
		"many of its samples were lost.\v"
		"-p, -t, --comm and --cgroup choose events by their owner or by the task "
		"that they sample. COMMAND only sets how long the trace lasts.",
	.groups = OPTIONS_TRACING,
	.formats = TABLE_FORMATS,
	.options = own_options,
	.parse = parse,
};

static int throttle_main(int argc, char **argv)
{
	cleanup_with(options_free) struct run_options options = {};
	struct settings settings = {};
	cleanup_with(throttle_printer_close) struct throttle_printer printer =
		throttle_printer(&settings.throttle);
	autofree struct collector *collector = throttle_collector(&printer.sink, NULL);
	int err = options_parse(&line, argc, argv, &options, &settings);

	if (err)
		return err;
	/* stdout is the script's, unless a report is asked for. */
	if (settings.throttle.script && !options.output && !options.format_name)
		options.output = "/dev/null";
	if (!settings.input)
		return run_collector(line.name, &options, collector);
	if (options.duration_ns || options.interval_ns || !target_is_everything(&options.target))
		return log_usage(
			"-i reads a whole file and traces nothing; leave out the options of "
			"a live run");
	return throttle_read_file(settings.input, &settings.throttle, &options);
}

static int throttle_probe(const struct run_options *options)
{
	struct throttle_sink nowhere = {};
	autofree struct collector *collector = throttle_collector(&nowhere, NULL);

	return run_probe(options, collector);
}

const struct command throttle_command = {
	.name = "throttle",
	.summary = "Show whose perf events the kernel throttles, and what they lose",
	.main = throttle_main,
	.probe = throttle_probe,
};
