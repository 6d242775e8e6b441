#include "kwork/collector.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "cmd/command.h"
#include "kwork/printer.h"
#include "sys/cpu_list.h"

#define TOP_INTERVAL_NS NS_PER_S
#define USUAL_STACK 16
#define MAX_STACK 120
#define MAX_THRESHOLD_US 3600000000
#define MAX_ENTRIES (1 << 20)
#define MAX_BUFFER_KIB (1 << 20)

enum {
	KEY_HIST = 256,
	KEY_BY_ORIGIN,
	KEY_TOP,
	KEY_MAX_STACK,
	KEY_MAX_ROWS,
	KEY_MAX_QUEUED,
	KEY_BUFFER_SIZE,
};

static const struct argp_option own_options[] = {
	{ .doc = "What to show:", .group = 1 },
	{ "type", 'k', "TYPE[,TYPE]", 0, "irq, softirq, workqueue, kthread (default: all)", 1 },
	{ "kwork", 'k', NULL, OPTION_ALIAS | OPTION_HIDDEN, NULL, 1 },
	{ "cpu", 'C', "CPUS", 0, "Only these CPUs, such as 0-3,8", 1 },
	{ "name", 'n', "NAME", 0, "Only this name, or pattern such as 'NET_*'", 1 },
	{ "sort", 's', "KEY[,KEY]", 0, "runtime, avg, max, count, p50, p99, name, cpu; tid", 1 },
	{ "with-summary", 'S', NULL, 0, "Add the totals of each type", 1 },
	{ "summary", 'S', NULL, OPTION_ALIAS | OPTION_HIDDEN, NULL, 1 },
	{ "hist", KEY_HIST, NULL, 0, "Draw each row's distribution", 1 },
	{ "by-origin", KEY_BY_ORIGIN, NULL, 0, "Split work functions by who queued them", 1 },
	{ "top", KEY_TOP, "N", 0, "Only the first N rows", 1 },
	{ "use-bpf", 'b', NULL, OPTION_HIDDEN, NULL, 1 }, /* perf's; always so here */
	{ .doc = "For timehist:", .group = 2 },
	{ "threshold", 'm', "MICROSECONDS", 0, "Only what ran or waited this long", 2 },
	{ "call-graph", 'g', NULL, 0, "Show kernel stacks", 2 },
	{ "max-stack", KEY_MAX_STACK, "N", 0, "Show that many frames (default: 16)", 2 },
	{ "buffer-size", KEY_BUFFER_SIZE, "KIB", 0, "Of the ring buffer (default: 4096)", 2 },
	{ .doc = "Room:", .group = 3 },
	{ "max-rows", KEY_MAX_ROWS, "N", 0, "Names times CPUs (default: 1024 + 96 a CPU)", 3 },
	{ "max-queued", KEY_MAX_QUEUED, "N", 0, "Waiting work items (default: 8192)", 3 },
	{},
};

struct settings {
	struct kwork_options kwork;
	bool has_view;
	const char *timehist_option; /* one that was given */
};

static int add_type(const char *name, struct kwork_options *options)
{
	int type = parse_choice("--type", name, kwork_type_names);

	if (type < 0)
		return type;
	options->types |= KWORK_BIT(type);
	return 0;
}

static int add_order(const char *name, struct kwork_options *options)
{
	static const char *const names[] = {
		[ORDER_TOTAL] = "runtime",
		[ORDER_AVERAGE] = "avg",
		[ORDER_MAX] = "max",
		[ORDER_COUNT] = "count",
		[ORDER_P50] = "p50",
		[ORDER_P99] = "p99",
		[ORDER_NAME] = "name",
		[ORDER_CPU] = "cpu",
		[ORDER_TID] = "tid",
		/* These two are the same as the first. */
		"total",
		"rate",
		NULL,
	};
	int order = parse_choice("--sort", name, names);

	if (order < 0)
		return order;
	vec_push(&options->order, order > ORDER_TID ? ORDER_TOTAL : order);
	return 0;
}

static int add_each(const char *list, int (*add)(const char *, struct kwork_options *),
		    struct kwork_options *options)
{
	autofree char *copy = xstrdup(list);
	char *rest = copy;
	int err = 0;

	for (const char *item; !err && (item = strsep(&rest, ","));)
		err = add(item + strspn(item, " "), options);
	return err;
}

static int parse_view(const char *name, struct settings *settings)
{
	int view;

	if (settings->has_view)
		return OPTION_UNKNOWN;
	if (streq(name, "record"))
		return log_usage("kwork needs no recording; put the command after it, as in: "
				 "bpfprof kwork report -- sleep 1");
	view = parse_choice("view", name, kwork_view_names);
	if (view < 0)
		return view;
	settings->has_view = true;
	settings->kwork.view = view;
	return 0;
}

static int parse_for_timehist(int key, const char *value, struct settings *settings)
{
	struct kwork_options *options = &settings->kwork;
	uint64_t us = 0;
	int err;

	switch (key) {
	case 'm':
		settings->timehist_option = "--threshold";
		err = parse_number("--threshold", value, 0, MAX_THRESHOLD_US, &us);
		options->threshold_ns = us * NS_PER_US;
		return err;
	case 'g':
		settings->timehist_option = "-g";
		options->max_stack = options->max_stack ?: USUAL_STACK;
		return 0;
	case KEY_MAX_STACK:
		settings->timehist_option = "--max-stack";
		return parse_number("--max-stack", value, 1, MAX_STACK, &options->max_stack);
	case KEY_BUFFER_SIZE:
		settings->timehist_option = "--buffer-size";
		return parse_number("--buffer-size", value, 4, MAX_BUFFER_KIB,
				    &options->buffer_kib);
	default:
		return OPTION_UNKNOWN;
	}
}

static int parse_option(int key, const char *value, void *context)
{
	struct settings *settings = context;
	struct kwork_options *options = &settings->kwork;

	switch (key) {
	case OPTION_POSITIONAL:
		return parse_view(value, settings);
	case 'k':
		return add_each(value, add_type, options);
	case 'C':
		return cpu_list_parse("-C", value, &options->cpus);
	case 'n':
		if (options->name || !*value)
			return log_usage("-n takes one name; give a pattern, such as 'NET_*'");
		options->name = value;
		return 0;
	case 's':
		return add_each(value, add_order, options);
	case 'S':
		options->summary = true;
		return 0;
	case KEY_HIST:
		options->histograms = true;
		return 0;
	case KEY_BY_ORIGIN:
		options->by_origin = true;
		return 0;
	case KEY_TOP:
		return parse_number("--top", value, 1, MAX_ENTRIES, &options->top);
	case KEY_MAX_ROWS:
		return parse_number("--max-rows", value, 1, MAX_ENTRIES, &options->max_rows);
	case KEY_MAX_QUEUED:
		return parse_number("--max-queued", value, 1, MAX_ENTRIES, &options->max_queued);
	case 'b':
		return 0;
	default:
		return parse_for_timehist(key, value, settings);
	}
}

static int check_together(const struct settings *settings, const struct run_options *run)
{
	const struct kwork_options *options = &settings->kwork;
	bool lists_threads = options->view == KWORK_TOP || (options->view != KWORK_LATENCY &&
							    !target_is_everything(&run->target));

	if (settings->timehist_option && options->view != KWORK_TIMEHIST)
		return log_usage("%s is for single events; use it with kwork timehist",
				 settings->timehist_option);
	if (run->format == FORMAT_PERFETTO && options->view != KWORK_TIMEHIST)
		return log_usage("perfetto is a timeline of single events; use it with kwork "
				 "timehist, or choose text or json");
	if (run->format == FORMAT_PERFETTO && (options->summary || options->histograms))
		return log_usage("perfetto has no place for tables; leave out -S and --hist");
	if (options->by_origin && options->types && !(options->types & KWORK_BIT(KWORK_WORKQUEUE)))
		return log_usage("--by-origin is for work items; add workqueue to --type");
	vec_each(order, &options->order)
		if (*order == ORDER_TID && !lists_threads)
			return log_usage("invalid --sort 'tid', as no threads are listed; choose "
					 "from runtime, avg, max, count, p50, p99, name, cpu");
	if (options->view != KWORK_LATENCY || !(options->types & KWORK_BIT(KWORK_IRQ)))
		return 0;
	if (options->types == KWORK_BIT(KWORK_IRQ))
		return log_usage("the kernel cannot tell how long an irq waited; choose from "
				 "softirq, workqueue, kthread");
	log_warning("the kernel cannot tell how long an irq waited; the other types are shown");
	return 0;
}

static void settings_free(struct settings *settings)
{
	vec_free(&settings->kwork.cpus);
	vec_free(&settings->kwork.order);
}

static int kwork_main(int argc, char **argv)
{
	static const struct command_line line = {
		.name = "kwork",
		.arguments = "[report|latency|timehist|top]",
		.description =
			"Show what interrupts, softirqs, work items and kernel threads cost, and "
			"how long they waited.\n\n"
			"  report     time by name and CPU, less what interrupted it (default)\n"
			"  latency    delays from the raise, the queueing or the wakeup\n"
			"  timehist   each run, as it ends\n"
			"  top        each CPU's time in tasks, irq, softirq and idle, live"
			"\vWith -p, -t, --comm or --cgroup, the rows are of what interrupted those "
			"tasks or was queued by them. With COMMAND alone they are of the whole "
			"machine. Either way, a table says what interrupts took from each thread. "
			"FORMAT is text or json, and for timehist also perfetto.",
		.groups = OPTIONS_TRACING,
		.formats = TABLE_FORMATS | FORMAT_BIT(FORMAT_PERFETTO),
		.options = own_options,
		.parse = parse_option,
	};
	cleanup_with(options_free) struct run_options options = {};
	cleanup_with(settings_free) struct settings settings = {};
	struct kwork_printer printer = kwork_printer(&settings.kwork);
	autofree struct collector *collector = NULL;
	int err;

	err = options_parse(&line, argc, argv, &options, &settings);
	err = err ?: check_together(&settings, &options);
	if (err)
		return err;
	if (settings.kwork.view == KWORK_TOP && !options.interval_ns)
		options.interval_ns = TOP_INTERVAL_NS;
	collector = kwork_collector(&settings.kwork, &printer.sink);
	return run_collector(line.name, &options, collector);
}

static int kwork_probe(const struct run_options *options)
{
	static const struct kwork_options report;
	struct kwork_sink nowhere = {};
	autofree struct collector *collector = kwork_collector(&report, &nowhere);

	return run_probe(options, collector);
}

const struct command kwork_command = {
	.name = "kwork",
	.summary = "Show what interrupts, softirqs and workqueues cost, and how long they waited",
	.main = kwork_main,
	.probe = kwork_probe,
};
