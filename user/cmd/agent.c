#include "agent/agent.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "cmd/command.h"
#include "cmd/wait_options.h"

#define USUAL_ADDRESS "127.0.0.1:9477"
#define LONGEST_STEP_NS (10 * NS_PER_S)
#define SHORTEST_STEP_NS (100 * NS_PER_MS)
#define STEPS_IN_MEMORY 10
#define BYTES_IN_MEMORY (16 << 20)
#define USUAL_RETENTION_NS (NS_PER_S * 7 * 24 * 3600)
#define USUAL_RETAINED_BYTES (1 << 30)
#define LEAST_RETAINED_MIB 16
#define MAX_CGROUPS 65536
#define MAX_STACK_STORAGE (1 << 22)

enum {
	KEY_LISTEN = 512,
	KEY_TOKEN_FILE,
	KEY_NO_AUTH,
	KEY_COLLECT,
	KEY_MAX_OVERHEAD,
	KEY_NO_PAUSES,
	KEY_HISTORY,
	KEY_MAX_CGROUPS,
	KEY_RETIRE,
	KEY_MIN_STALL,
	KEY_NO_CAUSES,
	KEY_DATA_DIR,
	KEY_RETAIN,
	KEY_RETAIN_SIZE,
	KEY_STEP,
	KEY_HOST,
	KEY_OTLP,
	KEY_OTLP_HEADERS,
	KEY_PYROSCOPE,
	KEY_PYROSCOPE_HEADERS,
	KEY_PUSH_CA,
	KEY_PUSH_INTERVAL,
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
	{ "no-pauses", KEY_NO_PAUSES, NULL, 0, "See every wait, even where that takes more", 2 },
	{ "runtimes", KEY_RUNTIMES, "WHICH", 0, "all (Python, Java, node, Go), or none", 2 },
	{ "min-stall", KEY_MIN_STALL, "SECONDS", 0, "The least length of a stall (100ms)", 2 },
	{ "no-causes", KEY_NO_CAUSES, NULL, 0, "Find neither causes nor stalls, which costs less",
	  2 },
	{ .doc = "Room:", .group = 3 },
	{ "max-cgroups", KEY_MAX_CGROUPS, "N", 0, "Cgroups with series of their own (256)", 3 },
	{ "retire-after", KEY_RETIRE, "SECONDS", 0, "Keep an empty cgroup's series so long (120)",
	  3 },
	{ "stack-storage-size", KEY_STORAGE, "N", 0,
	  "Distinct stacks, and rows (1024 for each CPU, at least 32768)", 3 },
	{ .doc = "History:", .group = 4 },
	{ "data-dir", KEY_DATA_DIR, "DIR", 0, "Keep it there, and not in memory", 4 },
	{ "retain", KEY_RETAIN, "SECONDS", 0, "For how long it is kept there (7d)", 4 },
	{ "retain-size", KEY_RETAIN_SIZE, "BYTES", 0, "The most room to take there (1GiB)", 4 },
	{ "history", KEY_HISTORY, "SECONDS", 0, "The usual range, and all that memory has (600)",
	  4 },
	{ "step", KEY_STEP, "SECONDS", 0, "Its finest steps (10, or a tenth of --history)", 4 },
	{ "host", KEY_HOST, "NAME", 0, "What to call this machine", 4 },
	{ .doc = "Pushing:", .group = 5 },
	{ "otlp", KEY_OTLP, "URL", 0, "Push profiles to this OpenTelemetry Collector", 5 },
	{ "otlp-headers", KEY_OTLP_HEADERS, "FILE", 0, "With these lines of Name: value", 5 },
	{ "pyroscope", KEY_PYROSCOPE, "URL", 0, "Push profiles to this Pyroscope", 5 },
	{ "pyroscope-headers", KEY_PYROSCOPE_HEADERS, "FILE", 0, "With these lines of Name: value",
	  5 },
	{ "push-ca", KEY_PUSH_CA, "FILE", 0, "Trust these certificates, not the system's", 5 },
	{ "push-interval", KEY_PUSH_INTERVAL, "SECONDS", 0, "How often to push (10)", 5 },
	{},
};

struct settings {
	struct agent_settings agent;
	const char *listen, *token_file;
	bool no_auth, no_causes;
	const char *data_dir;
	struct retention retention;
	struct fleet_settings fleet;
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

static int parse_at_least(const char *option, const char *text, uint64_t least_ms, uint64_t *ns)
{
	int err = parse_seconds(option, text, ns);

	if (!err && *ns < least_ms * NS_PER_MS)
		return log_usage("%s %s is too short; give at least %dms", option, text,
				 (int)least_ms);
	return err;
}

static int parse_history_option(int key, const char *value, struct settings *settings)
{
	struct agent_settings *agent = &settings->agent;

	switch (key) {
	case KEY_MIN_STALL:
		return parse_at_least("--min-stall", value, 1, &agent->waits.history_stall_ns);
	case KEY_NO_CAUSES:
		settings->no_causes = true;
		return 0;
	case KEY_DATA_DIR:
		settings->data_dir = value;
		return 0;
	case KEY_RETAIN:
		return parse_seconds("--retain", value, &settings->retention.ns);
	case KEY_RETAIN_SIZE:
		return parse_bytes("--retain-size", value, LEAST_RETAINED_MIB,
				   &settings->retention.bytes);
	case KEY_HISTORY:
		return parse_seconds("--history", value, &agent->history_ns);
	case KEY_STEP:
		return parse_at_least("--step", value, SHORTEST_STEP_NS / NS_PER_MS,
				      &agent->step_ns);
	case KEY_HOST:
		agent->host = *value ? value : NULL;
		return 0;
	default:
		return OPTION_UNKNOWN;
	}
}

static int parse_push_option(int key, const char *value, struct fleet_settings *fleet)
{
	switch (key) {
	case KEY_OTLP:
	case KEY_PYROSCOPE:
		fleet->receivers[key == KEY_OTLP ? RECEIVER_OTLP : RECEIVER_PYROSCOPE].url = value;
		return 0;
	case KEY_OTLP_HEADERS:
	case KEY_PYROSCOPE_HEADERS:
		fleet->receivers[key == KEY_OTLP_HEADERS ? RECEIVER_OTLP : RECEIVER_PYROSCOPE]
			.headers_file = value;
		return 0;
	case KEY_PUSH_CA:
		fleet->ca_file = value;
		return 0;
	case KEY_PUSH_INTERVAL:
		return parse_at_least("--push-interval", value, SHORTEST_STEP_NS / NS_PER_MS,
				      &fleet->interval_ns);
	default:
		return OPTION_UNKNOWN;
	}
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
	case KEY_NO_PAUSES:
		agent->waits.filter.pauses = false;
		return 0;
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
		return key < KEY_OTLP ? parse_history_option(key, value, settings) :
					parse_push_option(key, value, &settings->fleet);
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

/* Before the run begins, while a signal still ends a wait for a hung disk. */
static int open_history(struct settings *settings)
{
	struct agent_settings *agent = &settings->agent;
	struct retention retention = { agent->history_ns, BYTES_IN_MEMORY };

	if (!settings->data_dir && (settings->retention.ns || settings->retention.bytes))
		return log_usage(
			"--retain and --retain-size are for a history on disk; add --data-dir "
			"DIR, or give --history for the one in memory");
	if (agent->step_ns > LONGEST_STEP_NS)
		return log_usage(
			"--step is above 10 s; leave it out, as older steps are summed anyway");
	if (settings->data_dir)
		retention = (struct retention){ settings->retention.ns ?: USUAL_RETENTION_NS,
						settings->retention.bytes ?: USUAL_RETAINED_BYTES };
	if (!agent->step_ns)
		agent->step_ns =
			MAX(MIN(retention.ns / STEPS_IN_MEMORY, LONGEST_STEP_NS), SHORTEST_STEP_NS);
	if (settings->no_causes)
		agent->waits.history_stall_ns = 0;
	return historian_open(&agent->historian, settings->data_dir, retention);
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
		.fleet.interval_ns = 10 * NS_PER_S,
	};

	settings.agent.waits.view = VIEW_WAITS_AND_WALL;
	settings.agent.waits.long_lived = settings.agent.waits.filter.objects = true;
	settings.agent.waits.filter.pauses = true;
	settings.agent.waits.history_stall_ns = 100 * NS_PER_MS;
	return settings;
}

static int agent_main(int argc, char **argv)
{
	static const struct command_line line = {
		.name = "agent",
		.description = "Trace all the time, and serve what is found over HTTP.\n\n"
			       "  /metrics                        for Prometheus\n"
			       "  /debug/pprof/offwake?seconds=N  waits and their wakers\n"
			       "  /debug/pprof/wall?seconds=N     all of the time\n"
			       "  /, /why, /stalls                the history, with ?from=T&to=T\n"
			       "  /healthz                        for probes"
			       "\vPast --max-overhead, stacks are taken for a share of the waits "
			       "and weighted, and if that is not enough, the hooks pause. Totals "
			       "stay exact. Every request brings the figures up "
			       "to date. Between requests, each step of the history does.",
		.groups = OPTIONS_TARGET | OPTIONS_TIME | OPTIONS_KERNEL,
		.options = own_options,
		.parse = parse_option,
	};
	cleanup_with(options_free) struct run_options options = {};
	struct settings settings = defaults();
	autofree struct collector *collector = NULL;
	int result = options_parse(&line, argc, argv, &options, &settings);

	result = result ?: settle_access(&settings);
	result = result ?: fleet_open(&settings.agent.fleet, &settings.fleet);
	result = result ?: open_history(&settings);
	if (!result) {
		settings.agent.sources = settings.agent.sources ?: SOURCE_BIT(SOURCES) - 1;
		collector = agent_new(&settings.agent);
		result = run_collector(line.name, &options, collector);
	}
	historian_close(settings.agent.historian);
	fleet_close(settings.agent.fleet);
	free(settings.agent.token);
	return result;
}

const struct command agent_command = {
	.name = "agent",
	.summary = "Stay on, keep a history, and serve it with metrics and profiles",
	.main = agent_main,
	.probe = wall_probe, /* its other collectors have rows of their own */
};
