#include "agent/agent.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "cmd/command.h"
#include "cmd/wait_options.h"

#define USUAL_ADDRESS "127.0.0.1:9477"
#define USUAL_INTERVAL_NS (10 * NS_PER_S)
#define MAX_CGROUPS 65536
#define MAX_STACK_STORAGE (1 << 22)

enum {
	KEY_LISTEN = 512,
	KEY_TOKEN_FILE,
	KEY_NO_AUTH,
	KEY_COLLECT,
	KEY_MAX_OVERHEAD,
	KEY_HISTORY,
	KEY_MAX_CGROUPS,
	KEY_RETIRE,
};

static const struct argp_option own_options[] = {
	{ .doc = "Serving:", .group = 1 },
	{ "listen", KEY_LISTEN, "ADDRESS:PORT", 0, "Default: " USUAL_ADDRESS, 1 },
	{ "token-file", KEY_TOKEN_FILE, "FILE", 0, "Answer only those who send this token", 1 },
	{ "no-auth", KEY_NO_AUTH, NULL, 0, "Answer anyone, even beyond loopback", 1 },
	{ .doc = "Collecting:", .group = 2 },
	{ "collect", KEY_COLLECT, "NAME[,NAME]", 0, "waits, kwork, throttle, pmu (default: all)",
	  2 },
	{ "max-overhead", KEY_MAX_OVERHEAD, "PERCENT", 0,
	  "The most to take of all CPU time (default: 1)", 2 },
	{ "runtimes", KEY_RUNTIMES, "WHICH", 0, "all (Python, Java, node, Go), or none", 2 },
	{ .doc = "Room:", .group = 3 },
	{ "history", KEY_HISTORY, "SECONDS", 0, "How far back the page goes (600)", 3 },
	{ "max-cgroups", KEY_MAX_CGROUPS, "N", 0, "Cgroups with series of their own (256)", 3 },
	{ "retire-after", KEY_RETIRE, "SECONDS", 0, "Keep an empty cgroup's series so long (120)",
	  3 },
	{ "stack-storage-size", KEY_STORAGE, "N", 0,
	  "Distinct stacks, and rows (1024 for each CPU, at least 32768)", 3 },
	{},
};

struct settings {
	struct agent_settings agent;
	const char *listen, *token_file;
	bool no_auth;
};

static int parse_collectors(const char *list, unsigned int *sources)
{
	static const char *const names[] = { "waits", "kwork", "throttle", "pmu", NULL };
	static const unsigned int sets[] = {
		SOURCE_BIT(SOURCE_WAITS),
		SOURCE_BIT(SOURCE_KWORK_TIME) | SOURCE_BIT(SOURCE_KWORK_DELAYS),
		SOURCE_BIT(SOURCE_THROTTLE),
		SOURCE_BIT(SOURCE_PMU),
	};
	autofree char *copy = xstrdup(list);
	char *rest = copy;

	for (const char *name; (name = strsep(&rest, ","));) {
		int chosen = parse_choice("--collect", name + strspn(name, " "), names);

		if (chosen < 0)
			return chosen;
		*sources |= sets[chosen];
	}
	return 0;
}

static int parse_percent(const char *text, double *part)
{
	char *end;
	double percent = strtod(text, &end);

	if (text[strspn(text, "0123456789.%")] || (*end && !streq(end, "%")) || percent <= 0 ||
	    percent > 100)
		return log_usage("invalid --max-overhead '%s'; give a percentage above 0 and up to "
				 "100, such as 0.5",
				 text);
	*part = percent / 100;
	return 0;
}

static int parse_option(int key, const char *value, void *context)
{
	struct settings *settings = context;
	struct agent_settings *agent = &settings->agent;

	switch (key) {
	case KEY_LISTEN:
		settings->listen = value;
		return 0;
	case KEY_TOKEN_FILE:
		settings->token_file = value;
		return 0;
	case KEY_NO_AUTH:
		settings->no_auth = true;
		return 0;
	case KEY_COLLECT:
		return parse_collectors(value, &agent->sources);
	case KEY_MAX_OVERHEAD:
		return parse_percent(value, &agent->max_overhead);
	case KEY_HISTORY:
		return parse_seconds("--history", value, &agent->history_ns);
	case KEY_MAX_CGROUPS:
		return parse_number("--max-cgroups", value, 0, MAX_CGROUPS, &agent->max_cgroups);
	case KEY_RETIRE:
		return parse_seconds("--retire-after", value, &agent->retire_ns);
	case KEY_RUNTIMES:
		return parse_runtimes(value, &agent->waits.stacks.native_only);
	case KEY_STORAGE:
		return parse_number("--stack-storage-size", value, 1, MAX_STACK_STORAGE,
				    &agent->waits.stacks.storage);
	default:
		return OPTION_UNKNOWN;
	}
}

static int settle_access(struct settings *settings)
{
	struct agent_settings *agent = &settings->agent;
	int err = address_parse(settings->listen, &agent->address);

	if (err)
		return err;
	if (settings->token_file && settings->no_auth)
		return log_usage("--token-file and --no-auth exclude each other; give one");
	if (settings->token_file)
		return token_read(settings->token_file, &agent->token);
	if (!settings->no_auth && !address_is_loopback(&agent->address))
		return log_usage("on %s, other machines could read this one's stacks; add "
				 "--token-file FILE, or --no-auth if they may",
				 settings->listen);
	return 0;
}

static struct settings defaults(void)
{
	struct settings settings = {
		.agent = { .max_overhead = 0.01,
			   .history_ns = 600 * NS_PER_S,
			   .retire_ns = 120 * NS_PER_S,
			   .max_cgroups = 256,
			   .waits = waits_defaults() },
		.listen = USUAL_ADDRESS,
	};

	settings.agent.waits.view = VIEW_WAITS_AND_WALL;
	settings.agent.waits.long_lived = true;
	return settings;
}

static int agent_main(int argc, char **argv)
{
	static const struct command_line line = {
		.name = "agent",
		.description =
			"Trace all the time, and serve what is found over HTTP.\n\n"
			"  /metrics                        for Prometheus\n"
			"  /debug/pprof/offwake?seconds=N  waits and their wakers\n"
			"  /debug/pprof/wall?seconds=N     all of the time\n"
			"  /                               a flame graph of the last minutes\n"
			"  /healthz                        for probes"
			"\vPast --max-overhead, stacks are taken for a share of the waits "
			"and weighted. Totals stay exact. Every request brings the figures up "
			"to date. Between requests, --interval does (default: 10).",
		.groups = OPTIONS_TARGET | OPTIONS_TIME | OPTIONS_KERNEL,
		.options = own_options,
		.parse = parse_option,
	};
	cleanup_with(options_free) struct run_options options = { .interval_ns =
									  USUAL_INTERVAL_NS };
	struct settings settings = defaults();
	autofree struct collector *collector = NULL;
	int result = options_parse(&line, argc, argv, &options, &settings);

	result = result ?: settle_access(&settings);
	if (result)
		return result;
	settings.agent.sources = settings.agent.sources ?: SOURCE_BIT(SOURCES) - 1;
	collector = agent_new(&settings.agent);
	result = run_collector(line.name, &options, collector);
	free(settings.agent.token);
	return result;
}

const struct command agent_command = {
	.name = "agent",
	.summary = "Stay on, and serve metrics and profiles to Prometheus and pprof",
	.main = agent_main,
	.probe = wall_probe, /* its other collectors have rows of their own */
};
