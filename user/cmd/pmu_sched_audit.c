#include "base/cleanup.h"
#include "base/util.h"
#include "cmd/command.h"
#include "perf/event/parse.h"
#include "pmu/audit/collector.h"

#define MAX_COUNTERS (1 << 20)

enum {
	KEY_SAVE = 256,
	KEY_REPLAY,
	KEY_POLL,
	KEY_MUST_ADVANCE,
	KEY_MAX_COUNTERS
};

struct settings {
	struct audit_options live;
	const char *replay;
	struct audit *audit;
};

static int vouch_for(const char *text, struct audit *audit)
{
	cleanup_with(pmus_free) pmu_list pmus = pmus_read(PMU_DIRECTORY);
	cleanup_with(events_free) event_list events = {};
	int err = events_parse(text, &pmus, &events);

	vec_each(event, &events)
		vec_push(&audit->vouched,
			 (struct event_code){ event->attr.type, event->attr.config });
	return err;
}

static int parse(int key, const char *value, void *context)
{
	struct settings *settings = context;

	switch (key) {
	case KEY_SAVE:
		settings->live.save = value;
		return 0;
	case KEY_REPLAY:
		settings->replay = value;
		return 0;
	case KEY_POLL:
		settings->live.poll = true;
		return 0;
	case KEY_MUST_ADVANCE:
		return vouch_for(value, settings->audit);
	case KEY_MAX_COUNTERS:
		return parse_number("--max-counters", value, 1, MAX_COUNTERS,
				    &settings->live.max_counters);
	default:
		return OPTION_UNKNOWN;
	}
}

static const struct argp_option own_options[] = {
	{ "save", KEY_SAVE, "FILE", 0, "Keep the records there, as lines of JSON", 0 },
	{ "replay", KEY_REPLAY, "FILE", 0, "Judge saved records; - is stdin", 0 },
	{ "must-advance", KEY_MUST_ADVANCE, "EVENT[,EVENT]", 0,
	  "It is a fault if these stand still, as for cycles and instructions", 0 },
	{ "poll", KEY_POLL, NULL, 0, "Look at the events from outside, and probe nothing", 0 },
	{ "max-counters", KEY_MAX_COUNTERS, "N", 0, "Room for so many pairs of event and CPU", 0 },
	{},
};

static const struct command_line line = {
	.name = "pmu-sched-audit",
	.description = "List who holds the hardware counters, then follow how the kernel stops, "
		       "moves and shares them, and name who causes it.\v"
		       "-p, -t, --comm and --cgroup choose events by their owner or by the task "
		       "that they count. COMMAND only sets how long the trace lasts.",
	.groups = OPTIONS_TRACING,
	.formats = TABLE_FORMATS,
	.options = own_options,
	.parse = parse,
};

static int replay(const struct settings *settings, const struct run_options *options)
{
	const struct audit_options *live = &settings->live;

	if (live->save || live->poll || live->max_counters || options->duration_ns ||
	    options->interval_ns || !target_is_everything(&options->target))
		return log_usage("--replay judges a whole file and traces nothing; leave out the "
				 "options of a live run");
	return audit_replay(settings->replay, options, settings->audit);
}

/* Text lists the holders at once. JSON has them in each report. */
static int show_holders(UNUSED struct audit_sink *sink, const struct audit *audit, struct run *run)
{
	cleanup_with(report_free) struct report report;

	report_init(&report, "", 0, 0);
	if (run->output.format != FORMAT_TEXT)
		return 0;
	audit_report_holders(audit, &report, true);
	return output_report(&run->output, &report);
}

static void tabulate(UNUSED struct audit_sink *sink, const struct audit_verdict *verdict,
		     struct report *report)
{
	audit_tabulate(verdict, report);
}

static struct audit_sink printer = { show_holders, tabulate };

static int audit_main(int argc, char **argv)
{
	cleanup_with(options_free) struct run_options options = {};
	cleanup_with(audit_free) struct audit audit = {};
	struct settings settings = { .audit = &audit };
	autofree struct collector *collector = audit_collector(&settings.live, &audit, &printer);
	int err = options_parse(&line, argc, argv, &options, &settings);

	if (err)
		return err;
	if (settings.replay)
		return replay(&settings, &options);
	if (settings.live.save && streq(settings.live.save, options.output ?: "-"))
		return log_usage("--save and the report would go to one place; give each its own");
	return run_collector(line.name, &options, collector);
}

static int audit_probe(const struct run_options *options)
{
	const struct audit_options live = { .max_counters = 1 };
	cleanup_with(audit_free) struct audit audit = {};
	autofree struct collector *collector = audit_collector(&live, &audit, &printer);

	return run_probe(options, collector);
}

const struct command pmu_sched_audit_command = {
	.name = "pmu-sched-audit",
	.summary = "Find hardware counters that are disturbed, and who disturbs them",
	.main = audit_main,
	.probe = audit_probe,
};
