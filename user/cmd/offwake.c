#include "cmd/command.h"
#include "cmd/wait_options.h"

static const struct argp_option own_options[] = {
	{ .doc = "Which waits:", .group = 1 },
	THREAD_OPTIONS,
	LENGTH_OPTIONS,
	{ "state", KEY_STATE, "MASK", 0, "1 sleeping, 2 uninterruptible, 0 preempted", 1 },
	STACK_OPTIONS,
	PROFILE_OPTIONS,
	{ "chain", KEY_CHAIN, "N", 0, "Show who woke the waker too: up to N wakers, at most 6", 2 },
	HIST_OPTION,
	{},
};

static const struct command_line line = {
	.name = "offwake",
	.description = "Show where threads waited, for how long, and who woke them. Formats: text, "
		       "json, folded, html, svg, pprof, perfetto."
		       "\vExamples:\n"
		       "  bpfprof offwake -p 1234 5          five seconds of one process\n"
		       "  bpfprof offwake -o a.html -- make  a command, as a flame graph\n"
		       "  bpfprof offwake -f 5 >folded       everything, for flamegraph.pl",
	.formats = PROFILE_FORMATS | FORMAT_BIT(FORMAT_PERFETTO),
	.options = own_options,
};

static int offwake_main(int argc, char **argv)
{
	return run_waits(line, waits_defaults(), argc, argv);
}

static int offwake_probe(const struct run_options *options)
{
	return probe_waits(waits_defaults(), options);
}

const struct command offwake_command = {
	.name = "offwake",
	.summary = "Show where threads waited, and who woke them",
	.main = offwake_main,
	.probe = offwake_probe,
};
