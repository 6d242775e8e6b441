#include "pmu/stat/collector.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "cmd/command.h"
#include "sys/caps.h"

#define SOFTWARE_DEFAULTS "task-clock,context-switches,cpu-migrations,page-faults"
#define HARDWARE_DEFAULTS "cycles,instructions,branches,branch-misses"
#define MAX_ACCOUNTS (1 << 22)

enum {
	KEY_PER_THREAD = 256,
	KEY_PER_CGROUP,
	KEY_PER_CPU,
	KEY_MAX_ACCOUNTS
};

static int divide_by(enum account_kind kind, struct stat_options *stat)
{
	if (stat->kind != ACCOUNT_FOR_ALL && stat->kind != kind)
		return log_usage("--per-thread and --per-cgroup exclude each other; give one");
	stat->kind = kind;
	return 0;
}

static int parse(int key, const char *value, void *context)
{
	struct stat_options *stat = context;

	switch (key) {
	case 'e':
		return events_parse(value, &stat->pmus, &stat->events);
	case 'a':
		stat->all_cpus = true;
		return 0;
	case KEY_PER_THREAD:
		return divide_by(ACCOUNT_PER_THREAD, stat);
	case KEY_PER_CGROUP:
		return divide_by(ACCOUNT_PER_CGROUP, stat);
	case KEY_PER_CPU:
		stat->per_cpu = true;
		return 0;
	case KEY_MAX_ACCOUNTS:
		return parse_number("--max-accounts", value, 1, MAX_ACCOUNTS, &stat->max_accounts);
	default:
		return OPTION_UNKNOWN;
	}
}

static const struct argp_option own_options[] = {
	{ "event", 'e', "EVENT[,EVENT]", 0, "As perf or libpfm4 spell them; {A,B} is a group", 0 },
	{ "all-cpus", 'a', NULL, 0, "Count the whole machine while COMMAND runs", 0 },
	{ "per-thread", KEY_PER_THREAD, NULL, 0, "A row for each thread", 0 },
	{ "per-cgroup", KEY_PER_CGROUP, NULL, 0, "A row for each cgroup, with those below it", 0 },
	{ "per-cpu", KEY_PER_CPU, NULL, 0, "A row for each CPU", 0 },
	{ "max-accounts", KEY_MAX_ACCOUNTS, "N", 0,
	  "Room for so many threads, or pairs of cgroup and CPU", 0 },
	{},
};

static const struct command_line line = {
	.name = "stat",
	.description = "Count hardware and software events, and say how far each count can be "
		       "believed.\v"
		       "With -a or --cgroup, COMMAND only sets how long the count lasts.",
	.groups = OPTIONS_TRACING,
	.formats = TABLE_FORMATS,
	.options = own_options,
	.parse = parse,
};

static void stat_options_free(struct stat_options *stat)
{
	events_free(&stat->events);
	pmus_free(&stat->pmus);
}

static int add_defaults(struct stat_options *stat)
{
	int err = events_parse(SOFTWARE_DEFAULTS, &stat->pmus, &stat->events);

	if (!err && pmus_count_core(&stat->pmus))
		err = events_parse(HARDWARE_DEFAULTS, &stat->pmus, &stat->events);
	return err;
}

static int stat_main(int argc, char **argv)
{
	cleanup_with(options_free) struct run_options options = {};
	cleanup_with(stat_options_free) struct stat_options stat = {
		.pmus = pmus_read(PMU_DIRECTORY),
	};
	autofree struct collector *collector = stat_collector(&stat);
	int err = options_parse(&line, argc, argv, &options, &stat);

	if (!err && stat.all_cpus && (options.target.pids.len || options.target.tids.len))
		err = log_usage("-a counts the whole machine, and -p or -t a part of it; give one");
	if (!err && !stat.events.len)
		err = add_defaults(&stat);
	return err ?: run_collector(line.name, &options, collector);
}

/* With the capabilities, tries the way that needs them all. */
static int stat_probe(const struct run_options *options)
{
	cleanup_with(stat_options_free) struct stat_options stat = {
		.pmus = pmus_read(PMU_DIRECTORY),
		.kind = ACCOUNT_PER_THREAD,
		.max_accounts = 1,
	};
	const struct perf_event_attr own = { .type = PERF_TYPE_SOFTWARE, .exclude_kernel = 1 };
	autoclose int fd = perf_event_open(&own, 0, -1, -1);
	autofree struct collector *collector = stat_collector(&stat);
	int err = events_parse("task-clock", &stat.pmus, &stat.events);

	if (fd >= 0 && !caps_have(CAP_SYS_ADMIN) &&
	    !(caps_have(CAP_BPF) && caps_have(CAP_PERFMON))) {
		log_warning("without CAP_BPF and CAP_PERFMON it gives only totals, and may count "
			    "only one's own processes; run as root, or grant both");
		return 0;
	}
	err = err ?: run_probe(options, collector);
	if (!err && !pmus_count_core(&stat.pmus))
		log_warning(
			"this machine shows no hardware PMU, so only software events count; run "
			"on bare metal, or give the virtual machine a PMU");
	return err;
}

const struct command stat_command = {
	.name = "stat",
	.summary = "Count events for a command, process, cgroup or the machine",
	.main = stat_main,
	.probe = stat_probe,
};
