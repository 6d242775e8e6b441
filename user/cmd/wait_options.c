#include "cmd/wait_options.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "sys/caps.h"
#include "waits/chains.h"
#include "waits/object_support.h"

#define MAX_STACK_STORAGE (1 << 22)
#define MAX_MICROSECONDS (UINT64_MAX / NS_PER_US)
#define MAX_SAMPLE_HZ 10000
#define LEAST_STALL_NS NS_PER_MS

struct wait_command {
	struct run_options options;
	struct waits_settings settings;
};

static int parse_microseconds(const char *option, const char *text, __u64 *ns)
{
	bool has_unit = has_suffix(text, "s") || has_suffix(text, "S");
	uint64_t number = 0;
	int err = has_unit ? parse_seconds(option, text, &number) :
			     parse_number(option, text, 0, MAX_MICROSECONDS, &number);

	*ns = has_unit ? number : number * NS_PER_US;
	return err;
}

static int parse_filter(int key, const char *value, struct waits_config *filter)
{
	uint64_t number = 0;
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
	case KEY_HIST:
		filter->hist = true;
		return 0;
	case KEY_STATE:
		err = parse_number("--state", value, 0, UINT32_MAX, &number);
		filter->by_state = true;
		filter->state_mask = number;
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

int parse_runtimes(const char *value, bool *native_only)
{
	int chosen =
		parse_choice("--runtimes", value, (const char *const[]){ "all", "none", NULL });

	*native_only = chosen > 0;
	return MIN(chosen, 0);
}

static int parse_option(int key, const char *value, void *context)
{
	struct run_options *options = &((struct wait_command *)context)->options;
	struct waits_settings *settings = &((struct wait_command *)context)->settings;

	switch (key) {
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
		settings->stacks.lines = true;
		return 0;
	case KEY_SELF_CHECK:
		settings->stacks.self_check = true;
		return 0;
	case 'F':
		return parse_number("-F", value, 1, MAX_SAMPLE_HZ, &settings->sample_hz);
	case KEY_CHAIN:
		return parse_number("--chain", value, 1, MAX_CHAIN, &settings->chain);
	case KEY_PATH:
		settings->path = true;
		return 0;
	case KEY_OBJECTS:
	case KEY_NO_OBJECTS:
		settings->filter.objects = key == KEY_OBJECTS;
		return 0;
	case KEY_TOP:
		return parse_number("--top", value, 1, INT32_MAX, &settings->top);
	case KEY_STORAGE:
		return parse_number("--stack-storage-size", value, 1, MAX_STACK_STORAGE,
				    &settings->stacks.storage);
	case KEY_UNWIND:
		return parse_unwind_mode(value, &settings->stacks.unwind_mode);
	case KEY_RUNTIMES:
		return parse_runtimes(value, &settings->stacks.native_only);
	case KEY_DEBUG_DIR:
		return parse_directory("--debug-dir", value, &settings->stacks.paths.debug_dir);
	case KEY_SYMFS:
		return parse_directory("--symfs", value, &settings->stacks.paths.symfs);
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

static int check_stalls(const struct waits_settings *settings)
{
	if (settings->stalls && settings->filter.min_ns < LEAST_STALL_NS)
		return log_usage("-m is below 1 ms, and counts microseconds unless it has a unit; "
				 "give -m 20ms, say, or sum short waits with bpfprof why");
	return 0;
}

static int check_hist(const struct wait_command *command)
{
	enum format format = command->options.format;

	if (command->settings.filter.hist && format != FORMAT_TEXT && format != FORMAT_JSON)
		return log_usage("%s has no room for distributions; choose text or json, or leave "
				 "out --hist",
				 format_name(format));
	return 0;
}

static int check_path(const struct wait_command *command)
{
	const struct run_options *options = &command->options;

	if (!command->settings.path)
		return 0;
	if (!options->target.command)
		return log_usage(
			"--path follows a command from its start to its exit; name one after --");
	if (options->interval_ns)
		return log_usage("a path has one report, and --interval makes many; leave it out");
	if (options->format != FORMAT_TEXT && options->format != FORMAT_JSON)
		return log_usage(
			"%s has no room for a path; choose text or json, or leave out --path",
			format_name(options->format));
	return 0;
}

int run_waits(struct command_line line, struct waits_settings settings, int argc, char **argv)
{
	struct wait_command command = { .settings = settings };
	autofree struct collector *collector = waits_new(&command.settings);
	int result;

	line.groups = OPTIONS_TRACING;
	line.parse = parse_option;
	result = options_parse(&line, argc, argv, &command.options, &command);
	result = result ?: check_filter(&command.settings.filter);
	result = result ?: check_stalls(&command.settings);
	result = result ?: check_hist(&command);
	result = result ?: check_path(&command);
	result = result ?: run_collector(line.name, &command.options, collector);
	options_free(&command.options);
	return result;
}

int probe_waits(struct waits_settings settings, const struct run_options *options)
{
	autofree struct collector *collector = waits_new(&settings);
	int err;

	settings.stacks.storage = 1;
	err = run_probe(options, collector);
	if (!err && !caps_have(CAP_SYS_PTRACE))
		log_warning("in other users' processes only exported functions get names; grant "
			    "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH for the rest");
	else if (!err && settings.filter.objects)
		warn_of_unnamed_objects();
	return err;
}
