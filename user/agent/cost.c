#include "agent/cost.h"

#include <dirent.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "sym/files/reader.h"

#define MEASURE_EVERY_NS (200 * NS_PER_MS)
/*
 * The other threads work in bursts, on requests and on the history. Were those billed at once, the
 * waits that somebody is just looking into would lose their stacks.
 */
#define SPREAD_OVER_NS (120 * NS_PER_S)
#define WARN_EVERY_NS (3600 * NS_PER_S)
/*
 * A round is a watch and the pause after it. A wait of a second meets two watches, and gets its
 * stacks. The length varies, so that it keeps step with no program's period.
 */
#define SHORTEST_ROUND_NS (500 * NS_PER_MS)
#define LONGEST_ROUND_NS (800 * NS_PER_MS)
/*
 * Of one CPU. Hooks that take less than the first are cheaper than detaching and attaching them.
 * Up to the second, a pause gains so little that they must pass the ceiling by themselves.
 */
#define CHEAP_HOOKS 0.005
#define COSTLY_HOOKS 0.015

#define GAUGE(name_, help_) \
	{ \
		.name = (name_), .type = METRIC_GAUGE, .help = (help_) \
	}

static const struct metric loader_time = {
	.name = "loader_cpu_seconds_total",
	.help = "CPU time of the agent's processes.",
};

static const struct metric build = {
	.name = "build_info",
	.type = METRIC_GAUGE,
	.help = "Always 1.",
	.labels = { "version" },
};

static const struct metric overhead = GAUGE(
	"overhead_ratio", "The part of all CPU time that the agent took in the last few seconds.");
static const struct metric limit = GAUGE("overhead_limit_ratio", "The value of --max-overhead.");
static const struct metric share =
	GAUGE("stack_share_ratio", "The part of all waits whose stacks are being taken.");
static const struct metric watched =
	GAUGE("watched_ratio", "The part of the time for which the hooks are being attached.");
static const struct metric cpus =
	GAUGE("cpus", "Online CPUs, of whose time the overhead is a part.");
static const struct metric resident =
	GAUGE("resident_memory_bytes", "Resident memory of the agent's processes.");
static const struct metric maps = GAUGE("map_memory_bytes", "Kernel memory of the agent's maps.");
static const struct metric descriptors = GAUGE("open_fds", "The agent's open descriptors.");
static const struct metric started =
	GAUGE("start_time_seconds", "When the agent began to count, since the Unix epoch.");

DEFINE_CLEANUP(DIR *, closedir)

static void set(struct cost *cost, const struct metric *metric, double value)
{
	series_of(cost->sources->metrics, metric, NULL)->value = value;
}

/* The number after `key` in a file of /proc; 0 if there is none. */
static double proc_number(const char *path, const char *key)
{
	autofclose FILE *file = fopen(path, "re");
	char line[256];

	while (file && fgets(line, sizeof(line), file))
		if (after_prefix(line, key))
			return strtod(line + strlen(key), NULL);
	return 0;
}

static double map_bytes(const char *fd)
{
	autofree char *path = xasprintf("/proc/self/fdinfo/%s", fd);

	return proc_number(path, "map_type:") > 0 ? proc_number(path, "memlock:") : 0;
}

/* Without `weigh`, their number. */
static double sum_descriptors(const char *path, double (*weigh)(const char *fd))
{
	cleanup_with(closedir_at) DIR *directory = opendir(path);
	double sum = 0;

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		if (*entry->d_name != '.' && strtol(entry->d_name, NULL, 10) != dirfd(directory))
			sum += weigh ? weigh(entry->d_name) : 1;
	return sum;
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec time = {};

	clock_gettime(clock, &time);
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* Call it on the collecting thread. */
static struct spending spending_of(struct cost *cost)
{
	uint64_t own_ns = read_clock(CLOCK_THREAD_CPUTIME_ID), reader_ns = 0;
	uint64_t process_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID);
	uint64_t hooks_ns = sources_cpu_ns(cost->sources);
	clockid_t reader;

	if (reader_pid() && clock_getcpuclockid(reader_pid(), &reader) == 0)
		reader_ns = read_clock(reader);
	set(cost, &loader_time, seconds(process_ns + reader_ns));
	return (struct spending){ own_ns + reader_ns + hooks_ns,
				  process_ns - MIN(own_ns, process_ns), hooks_ns };
}

static double online_cpus(void)
{
	return (double)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

void cost_begin(struct cost *cost, struct sources *sources, double ceiling)
{
	*cost = (struct cost){ .sources = sources,
			       .ceiling = ceiling_new(ceiling),
			       .cpus = online_cpus(),
			       .measured_ns = now_ns() };
	cost->billed = spending_of(cost);
	series_of(sources->metrics, &build, LABELS(BPFPROF_VERSION))->value = 1;
	set(cost, &started, (double)time(NULL));
	set(cost, &limit, ceiling);
	set(cost, &maps, sum_descriptors("/proc/self/fd", map_bytes));
}

static void warn_if_broken(struct cost *cost, uint64_t now)
{
	if (!ceiling_is_broken(&cost->ceiling) ||
	    (cost->warned_ns && now - cost->warned_ns < WARN_EVERY_NS))
		return;
	cost->warned_ns = now;
	log_warning("even with next to no stacks, the totals and requests take %.2g%% of the "
		    "machine's CPU time, which is over --max-overhead; raise that, or trace less "
		    "with --collect or --cgroup",
		    100 * cost->ceiling.recent);
}

static bool may_pause(const struct cost *cost)
{
	const struct collector *waits = sources_waits(cost->sources);

	return cost->sources->waits.filter.pauses && (!waits || waits_can_pause(waits));
}

static double worth_a_pause(const struct cost *cost)
{
	return MIN(MAX(cost->ceiling.limit * cost->cpus, CHEAP_HOOKS), COSTLY_HOOKS);
}

static void measure(struct cost *cost, uint64_t now)
{
	struct collector *waits = sources_waits(cost->sources);
	uint64_t elapsed_ns = now - cost->measured_ns, collecting_ns, others_ns;
	uint64_t watched_ns = elapsed_ns - MIN(cost->pause.spent_ns, elapsed_ns);
	struct spending spent = spending_of(cost);
	/* The hooks that stay attached run in a pause too, and would seem to be the watch's. */
	uint64_t hooks_ns = cost->sources->paused ? cost->pause.hooks_ns : spent.hooks_ns;
	double elapsed = seconds(elapsed_ns);

	collecting_ns = spent.collecting_ns - MIN(cost->billed.collecting_ns, spent.collecting_ns);
	others_ns = portion(spent.others_ns - MIN(cost->billed.others_ns, spent.others_ns),
			    elapsed_ns, SPREAD_OVER_NS);
	cost->ceiling.may_pause =
		may_pause(cost) && seconds(hooks_ns - cost->billed.hooks_ns) >=
					   worth_a_pause(cost) * seconds(watched_ns);
	cost->billed = (struct spending){ spent.collecting_ns, cost->billed.others_ns + others_ns,
					  spent.hooks_ns };
	cost->measured_ns = now;
	cost->pause.spent_ns = 0;
	ceiling_update(&cost->ceiling, seconds(collecting_ns + others_ns) / elapsed / cost->cpus,
		       elapsed);
	if (waits)
		waits_set_stack_share(waits, ceiling_share_in_watch(&cost->ceiling));
	warn_if_broken(cost, now);
}

static void plan_pause(struct cost *cost, uint64_t now)
{
	double round_ns = SHORTEST_ROUND_NS +
			  erand48(cost->pause.seed) * (LONGEST_ROUND_NS - SHORTEST_ROUND_NS);
	bool needed = cost->ceiling.watched < 1;

	cost->pause.from = needed ? now + (uint64_t)(round_ns * cost->ceiling.watched) : 0;
	cost->pause.until = needed ? now + (uint64_t)round_ns : 0;
}

int cost_end_pause(struct cost *cost)
{
	uint64_t now = now_ns();
	int err;

	if (!cost->sources->paused)
		return 0;
	cost->pause.spent_ns += now - cost->pause.from;
	if (now >= cost->measured_ns + MEASURE_EVERY_NS)
		measure(cost, now);
	err = sources_pause(cost->sources, false);
	plan_pause(cost, now_ns());
	return err;
}

/* While there are pauses, the cost is measured over whole rounds. */
int cost_poll(struct cost *cost, struct run *run)
{
	uint64_t now = now_ns(), next;
	int err = 0;

	if (cost->sources->paused) {
		if (now >= cost->pause.until || !may_pause(cost))
			err = cost_end_pause(cost);
	} else if (!cost->pause.from || !may_pause(cost)) {
		if (now >= cost->measured_ns + MEASURE_EVERY_NS) {
			measure(cost, now);
			plan_pause(cost, now);
		}
	} else if (now >= cost->pause.from) {
		cost->pause.until += now - cost->pause.from;
		cost->pause.from = now;
		cost->pause.hooks_ns = sources_cpu_ns(cost->sources);
		err = sources_pause(cost->sources, true);
	}
	next = cost->sources->paused ? cost->pause.until : cost->pause.from;
	run->tick_ns = next > now ? MIN(next - now, MEASURE_EVERY_NS) : 0;
	return err;
}

void cost_export(struct cost *cost)
{
	autofree char *reader_status = xasprintf("/proc/%d/status", reader_pid());
	autofree char *reader_files = xasprintf("/proc/%d/fd", reader_pid());

	spending_of(cost);
	cost->cpus = online_cpus();
	set(cost, &cpus, cost->cpus);
	set(cost, &overhead, cost->ceiling.recent);
	set(cost, &share, cost->ceiling.share);
	set(cost, &watched, cost->ceiling.watched);
	set(cost, &resident,
	    1024 * (proc_number("/proc/self/status", "VmRSS:") +
		    proc_number(reader_status, "RssAnon:")));
	set(cost, &descriptors,
	    sum_descriptors("/proc/self/fd", NULL) + sum_descriptors(reader_files, NULL));
}
