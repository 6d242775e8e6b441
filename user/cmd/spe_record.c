#include "base/cleanup.h"
#include "cmd/spe.h"
#include "spe/record/collector.h"
#include "spe/record/dry_run.h"

#define UNTRIED "record has not yet run on real hardware"
#define MAX_AUX_KIB (1 << 20)

enum {
	KEY_DRY_RUN = 256,
	KEY_AUX_SIZE,
	KEY_JSON_OR_TEXT,
	KEY_FAIL_ON_LOSS
};

struct settings {
	struct run_options options;
	struct spe_request request;
	struct spe_plan plan;
	struct spe_recorder recorder;
	id_list cpus;
	bool dry_run;
};

static const struct argp_option own_options[] = {
	{ "event", 'e', "arm_spe_0/TERMS/", 0, "An event; give as many as you want", 1 },
	{ "count", 'c', "PERIOD", 0, "Sample one operation in so many (default 4096)", 1 },
	{ "cpu", 'C', "CPUS", 0, "Only on these, as in 0-3,8", 1 },
	{ "all-cpus", 'a', NULL, 0, "Sample everything, even with a COMMAND", 1 },
	{ "aux-size", KEY_AUX_SIZE, "KIB", 0, "Each CPU's buffer, a power of two", 1 },
	{ "dry-run", KEY_DRY_RUN, NULL, 0, "Print the merged attributes, and stop", 1 },
	{ .doc = "Output:", .group = 12 },
	{ "output", 'o', "FILE", 0, "The recording (default " SPE_DEFAULT_FILE ")", 12 },
	{ "format", KEY_JSON_OR_TEXT, "FORMAT", 0, "Of the summary: text or json", 12 },
	{ "strict", KEY_FAIL_ON_LOSS, NULL, 0, "Exit 4 on any loss", 12 },
	{},
};

static int parse_aux_size(const char *text, size_t *size)
{
	uint64_t kib;
	int err = parse_number("--aux-size", text, 2 * getpagesize() >> 10, MAX_AUX_KIB, &kib);

	if (err)
		return err;
	*size = kib << 10;
	return powerof2(kib) ? 0 : log_usage("--aux-size %s is no power of two; try 1024", text);
}

static int parse(int key, const char *value, void *context)
{
	struct settings *settings = context;
	uint64_t period;

	switch (key) {
	case 'e':
		return spe_request_add(&settings->request, value);
	case 'c':
		return parse_number("-c", value, 1, UINT32_MAX, &period) ?:
			       spe_request_set(&settings->request, "period", period);
	case 'C':
		if (!*value || !cpu_list_read(value, &settings->cpus))
			return log_usage("invalid -C '%s'; list CPUs as in 0-3,8", value);
		return 0;
	case 'a':
		settings->recorder.everything = true;
		return 0;
	case 'o':
		settings->recorder.path = value;
		return 0;
	case KEY_AUX_SIZE:
		return parse_aux_size(value, &settings->recorder.aux_size);
	case KEY_DRY_RUN:
		settings->dry_run = true;
		return 0;
	case KEY_JSON_OR_TEXT:
		settings->options.format_name = value;
		return 0;
	case KEY_FAIL_ON_LOSS:
		settings->options.strict = true;
		return 0;
	default:
		return OPTION_UNKNOWN;
	}
}

static int check_targets(const struct settings *settings)
{
	const struct target_options *target = &settings->options.target;
	bool by_id = target->pids.len || target->tids.len;

	if (target->comm)
		return log_usage("SPE cannot choose threads by name; use -p, or record everything "
				 "and report with --sort comm");
	if (by_id + !!target->cgroup + settings->recorder.everything > 1)
		return log_usage("-p or -t, --cgroup and -a exclude each other; give one of them");
	return 0;
}

static int print_plan(const struct settings *settings)
{
	cleanup_with(output_close) struct output output = {};
	cleanup_with(report_free) struct report report = {};
	uint64_t now = now_ns();

	report_init(&report, "spe record", now, now);
	spe_report_plan(&settings->plan, &report);
	return output_open(&output, NULL, settings->options.format) ?:
								      output_report(&output, &report);
}

static int make_plan(struct settings *settings, const char *aside)
{
	int err = 0;

	if (!settings->request.selections.len)
		err = spe_request_add(&settings->request, "arm_spe//");
	settings->recorder.plan = &settings->plan;
	return err ?: spe_plan_make(&settings->plan, &settings->request, &settings->cpus, aside);
}

static void settings_free(struct settings *settings)
{
	spe_plan_free(&settings->plan);
	spe_request_free(&settings->request);
	options_free(&settings->options);
	vec_free(&settings->cpus);
}

int spe_record_main(int argc, char **argv)
{
	static const struct command_line line = {
		.name = "spe record",
		.description =
			"Sample several Arm SPE events in one run. They are merged into the one "
			"configuration that the hardware takes, and spe report parts them again."
			"\vTERMS are llc_miss, tlb_miss, branch_miss, l1d_miss or remote_access, "
			"and "
			"those in the PMU's format/ directory, such as min_latency=50. Without -e, "
			"every sampled operation is kept. Note that " UNTRIED ".",
		.groups = OPTIONS_TARGET | OPTIONS_TIME,
		.formats = TABLE_FORMATS,
		.options = own_options,
		.parse = parse,
	};
	cleanup_with(settings_free) struct settings settings = { .recorder.path =
									 SPE_DEFAULT_FILE };
	int err = options_parse(&line, argc, argv, &settings.options, &settings);

	err = err ?: check_targets(&settings);
	err = err ?: make_plan(&settings, "");
	if (err)
		return err;
	if (settings.dry_run)
		return print_plan(&settings);
	return run_collector(line.name, &settings.options, spe_recorder_init(&settings.recorder));
}

int spe_record_probe(const struct run_options *options)
{
	cleanup_with(settings_free) struct settings settings = {};
	int err = make_plan(&settings, " (report and dump work anywhere, and " UNTRIED ")");

	/* doctor shows only the first warning. */
	if (!err)
		log_warning(UNTRIED ", only on a simulated driver; check a first recording against "
				    "perf record's");
	return err ?: run_probe(options, spe_recorder_init(&settings.recorder));
}
