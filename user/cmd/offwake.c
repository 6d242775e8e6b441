#include <ctype.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "cmd/command.h"
#include "collect/waits.h"
#include "sys/caps.h"

#define MAX_STACK_STORAGE (1 << 22)
#define MAX_MICROSECONDS (UINT64_MAX / NS_PER_US)

enum {
	KEY_STATE = 256,
	KEY_STORAGE,
	KEY_IDLE,
	KEY_TOP,
	KEY_LINES,
	KEY_UNWIND,
	KEY_DEBUG_DIR,
	KEY_SYMFS,
	KEY_SELF_CHECK,
};

static const struct argp_option own_options[] = {
	{ .doc = "Which waits:", .group = 1 },
	{ "user-threads-only", 'u', NULL, 0, "Not those of kernel threads", 1 },
	{ "kernel-threads-only", 'k', NULL, 0, "Only those of kernel threads", 1 },
	{ "min-block-time", 'm', "US", 0, "At least so many microseconds long", 1 },
	{ "max-block-time", 'M', "US", 0, "At most so many microseconds long", 1 },
	{ "state", KEY_STATE, "MASK", 0, "1 sleeping, 2 uninterruptible, 0 preempted", 1 },
	{ "idle", KEY_IDLE, NULL, 0, "When tracing everything, idle threads' too", 1 },
	{ .doc = "Stacks:", .group = 2 },
	{ "user-stacks-only", 'U', NULL, 0, "No kernel stacks", 2 },
	{ "kernel-stacks-only", 'K', NULL, 0, "No user stacks", 2 },
	{ "lines", KEY_LINES, NULL, 0, "Add source file and line to each frame", 2 },
	{ "unwind", KEY_UNWIND, "HOW", 0, "auto, fp (frame pointers), copy (in the loader)", 2 },
	{ "debug-dir", KEY_DEBUG_DIR, "DIR", 0, "Look for debug files there too", 2 },
	{ "symfs", KEY_SYMFS, "DIR", 0, "Look for programs and libraries under there", 2 },
	{ "stack-storage-size", KEY_STORAGE, "N", 0, "Distinct stacks, and rows (32768)", 2 },
	{ "self-check", KEY_SELF_CHECK, NULL, OPTION_HIDDEN, NULL, 2 },
	{ "folded", 'f', NULL, 0, "The same as --format folded; also text, json", 12 },
	{ "delimited", 'd', NULL, 0, "In folded, put - between user and kernel frames", 12 },
	{ "top", KEY_TOP, "N", 0, "Only the N largest (in text: 20)", 12 },
	{},
};

struct offwake {
	struct run_options options;
	struct waits_settings settings;
};

static int parse_microseconds(const char *option, const char *text, __u64 *ns)
{
	uint64_t microseconds = 0;
	int err = parse_number(option, text, 0, MAX_MICROSECONDS, &microseconds);

	*ns = microseconds * NS_PER_US;
	return err;
}

static int parse_filter(int key, const char *value, struct waits_config *filter)
{
	uint64_t mask = 0;
	int err;

	switch (key) {
	case 'u':
		filter->kernel_threads = false;
		return 0;
	case 'k':
		filter->user_threads = false;
		return 0;
	case 'U':
		filter->kernel_stacks = false;
		return 0;
	case 'K':
		filter->user_stacks = false;
		return 0;
	case 'm':
		return parse_microseconds("-m", value, &filter->min_ns);
	case 'M':
		return parse_microseconds("-M", value, &filter->max_ns);
	case KEY_STATE:
		err = parse_number("--state", value, 0, UINT32_MAX, &mask);
		filter->by_state = true;
		filter->state_mask = mask;
		return err;
	default:
		return OPTION_UNKNOWN;
	}
}

static int parse_directory(const char *option, const char *path, const char **into)
{
	struct stat info;

	if (stat(path, &info) || !S_ISDIR(info.st_mode))
		return log_usage("invalid %s '%s'; name a directory that exists", option, path);
	*into = path;
	return 0;
}

static int parse_unwind_mode(const char *value, enum unwind_mode *mode)
{
	static const char *const modes[] = {
		[UNWIND_AUTO] = "auto", [UNWIND_FP] = "fp", [UNWIND_COPY] = "copy", NULL
	};
	int chosen = parse_choice("--unwind", value, modes);

	*mode = MAX(chosen, 0);
	return MIN(chosen, 0);
}

static int parse_option(int key, const char *value, void *context)
{
	struct run_options *options = &((struct offwake *)context)->options;
	struct waits_settings *settings = &((struct offwake *)context)->settings;

	switch (key) {
	case OPTION_POSITIONAL:
		if (options->duration_ns || !(isdigit((unsigned char)*value) || *value == '.'))
			return OPTION_UNKNOWN;
		return parse_seconds("duration", value, &options->duration_ns);
	case 'f':
		options->format_name = "folded";
		return 0;
	case 'd':
		settings->delimit = true;
		return 0;
	case KEY_IDLE:
		settings->idle = true;
		return 0;
	case KEY_LINES:
		settings->lines = true;
		return 0;
	case KEY_SELF_CHECK:
		settings->self_check = true;
		return 0;
	case KEY_TOP:
		return parse_number("--top", value, 1, INT32_MAX, &settings->top);
	case KEY_STORAGE:
		return parse_number("--stack-storage-size", value, 1, MAX_STACK_STORAGE,
				    &settings->stack_storage);
	case KEY_UNWIND:
		return parse_unwind_mode(value, &settings->unwind_mode);
	case KEY_DEBUG_DIR:
		return parse_directory("--debug-dir", value, &settings->paths.debug_dir);
	case KEY_SYMFS:
		return parse_directory("--symfs", value, &settings->paths.symfs);
	default:
		return parse_filter(key, value, &settings->filter);
	}
}

static int check_filter(const struct waits_config *filter)
{
	if (!filter->user_threads && !filter->kernel_threads)
		return log_usage("-u and -k exclude each other; give one, or neither for both");
	if (!filter->user_stacks && !filter->kernel_stacks)
		return log_usage("-U and -K exclude each other; give one, or neither for both");
	if (filter->min_ns > filter->max_ns)
		return log_usage("-m is above -M, so no wait could match; swap them");
	return 0;
}

static int offwake_main(int argc, char **argv)
{
	static const struct command_line line = {
		.name = "offwake",
		.arguments = "[SECONDS] [-- COMMAND...]",
		.description = "Show where threads waited, for how long, and who woke them."
			       "\vExamples:\n"
			       "  bpfprof offwake -p 1234 5      five seconds of one process\n"
			       "  bpfprof offwake -- make        a command, from its start\n"
			       "  bpfprof offwake -f 5 >folded   everything, for flamegraph.pl",
		.groups = OPTIONS_TRACING,
		.formats = PROFILE_FORMATS,
		.options = own_options,
		.parse = parse_option,
	};
	struct offwake offwake = { .settings = waits_defaults() };
	autofree struct collector *collector = waits_new(&offwake.settings);
	int result = options_parse(&line, argc, argv, &offwake.options, &offwake);

	result = result ?: check_filter(&offwake.settings.filter);
	result = result ?: run_collector(line.name, &offwake.options, collector);
	options_free(&offwake.options);
	return result;
}

static int offwake_probe(const struct run_options *options)
{
	struct waits_settings settings = waits_defaults();
	autofree struct collector *collector = waits_new(&settings);
	int err;

	settings.stack_storage = 1;
	err = run_probe(options, collector);
	if (!err && !caps_have(CAP_SYS_PTRACE))
		log_warning("in other users' processes only exported functions get names; grant "
			    "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH for the rest");
	return err;
}

const struct command offwake_command = {
	.name = "offwake",
	.summary = "Show where threads waited, and who woke them",
	.main = offwake_main,
	.probe = offwake_probe,
};
