/* The verbs that read a recording. */
#include <sys/stat.h>

#include "base/cleanup.h"
#include "cmd/spe.h"
#include "out/progress.h"
#include "spe/common.h"
#include "spe/report/dump.h"
#include "spe/report/tables.h"

#define DEFAULT_MEMORY_MIB 32
#define DEFAULT_TEXT_ROWS 20

enum {
	KEY_RAW = 256,
	KEY_TOP,
	KEY_SYMFS,
	KEY_DEBUG_DIR,
	KEY_KALLSYMS,
	KEY_MEMORY,
};

struct settings {
	struct run_options options;
	struct spe_analysis_options analysis;
	uint64_t top, memory_mib;
	bool top_given;
	struct output output;
	struct progress progress;
};

#define INPUT_OPTIONS \
	{ "input", 'i', "FILE", 0, "The recording (default " SPE_DEFAULT_FILE "); - is stdin", 1 }, \
	{ \
		"raw", KEY_RAW, NULL, 0, "It is a bare buffer of packets", 1 \
	}

static const struct argp_option dump_options[] = { INPUT_OPTIONS, {} };

static const struct argp_option report_options[] = {
	INPUT_OPTIONS,
	{ "events", 'e', "EVENT[,EVENT]", 0, "The tables (default: those recorded)", 2 },
	{ "sort", 's', "KEY[,KEY]", 0, "What a row stands for (default symbol)", 2 },
	{ "top", KEY_TOP, "N", 0, "Rows in a table; 0 is all (default: 20 in text)", 2 },
	{ "memory", KEY_MEMORY, "MIB", 0, "The most for the tables (default 32)", 2 },
	{ "symfs", KEY_SYMFS, "DIR", 0, "Look for the recorded files under there", 3 },
	{ "debug-dir", KEY_DEBUG_DIR, "DIR", 0, "Look there for debug files too", 3 },
	{ "kallsyms", KEY_KALLSYMS, "FILE", 0, "The recorded machine's /proc/kallsyms", 3 },
	{},
};

static int add_event(const char *name, struct spe_analysis_options *analysis)
{
	const struct spe_named_event *event = spe_named_event(name);
	autofree char *names = spe_event_names();

	if (!event)
		return log_usage("unknown event '%s'; choose from %s", name, names);
	vec_push(&analysis->events, event);
	return 0;
}

static int add_sort_key(const char *name, struct spe_analysis_options *analysis)
{
	VEC(const char *) names = {};
	int index;

	for (const struct spe_sort_key *key = spe_sort_keys; key->name; key++) {
		name = key->alias && streq(name, key->alias) ? key->name : name;
		vec_push(&names, key->name);
	}
	vec_push(&names, NULL);
	index = parse_choice("--sort", name, names.at);
	vec_free(&names);
	if (index >= 0)
		analysis->keys |= spe_sort_keys[index].keys;
	return MIN(index, 0);
}

static int add_each(const char *list, int (*add)(const char *, struct spe_analysis_options *),
		    struct spe_analysis_options *analysis)
{
	autofree char *copy = xstrdup(list);
	int err = 0;

	for (char *rest = copy; rest && !err;) {
		rest += strspn(rest, " ");
		err = add(strsep(&rest, ","), analysis);
	}
	return err;
}

static int set_directory(const char *option, const char *path, const char **to)
{
	struct stat info;

	*to = path;
	if (stat(path, &info) || !S_ISDIR(info.st_mode))
		return log_usage("%s %s is not a directory; name one", option, path);
	return 0;
}

static int parse(int key, const char *value, void *context)
{
	struct settings *settings = context;
	struct spe_analysis_options *analysis = &settings->analysis;

	switch (key) {
	case OPTION_POSITIONAL:
	case 'i':
		if (analysis->input)
			return log_usage(
				"both '%s' and '%s' are given as input; name one recording",
				analysis->input, value);
		analysis->input = value;
		return 0;
	case KEY_RAW:
		analysis->raw = true;
		return 0;
	case 'e':
		return add_each(value, add_event, analysis);
	case 's':
		return add_each(value, add_sort_key, analysis);
	case KEY_TOP:
		settings->top_given = true;
		return parse_number("--top", value, 0, UINT32_MAX, &settings->top);
	case KEY_MEMORY:
		return parse_number("--memory", value, 1, 1 << 20, &settings->memory_mib);
	case KEY_SYMFS:
		return set_directory("--symfs", value, &analysis->places.paths.symfs);
	case KEY_DEBUG_DIR:
		return set_directory("--debug-dir", value, &analysis->places.paths.debug_dir);
	case KEY_KALLSYMS:
		analysis->places.kallsyms = value;
		return 0;
	default:
		return OPTION_UNKNOWN;
	}
}

static bool same_file(const char *first, const char *second)
{
	struct stat a, b;

	return stat(first, &a) == 0 && stat(second, &b) == 0 && S_ISREG(a.st_mode) &&
	       a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static int prepare(const struct command_line *line, int argc, char **argv,
		   struct settings *settings)
{
	const struct run_options *options = &settings->options;
	int err = options_parse(line, argc, argv, &settings->options, settings);

	if (err)
		return err;
	settings->analysis.input = settings->analysis.input ?: SPE_DEFAULT_FILE;
	if (options->output && same_file(options->output, settings->analysis.input))
		return log_usage("-o %s would replace the recording; name another file",
				 options->output);
	return output_open(&settings->output, options->output, options->format);
}

/* What a damaged file gave is written all the same, but may not cost an earlier result. */
static int finish(struct settings *settings, const struct report *report, int damage)
{
	int err = output_report(&settings->output, report);

	settings->output.file.keeps_old = damage;
	if (err || damage)
		return err ?: outfile_commit(&settings->output.file) ?: damage;
	return output_finish(&settings->output, settings->options.strict);
}

static void settings_free(struct settings *settings)
{
	log_status(NULL);
	output_close(&settings->output);
	vec_free(&settings->analysis.events);
	options_free(&settings->options);
}

static void show_progress(void *context, uint64_t done, uint64_t total)
{
	progress_show(&((struct settings *)context)->progress, done, total);
}

int spe_report_main(int argc, char **argv)
{
	static const struct command_line line = {
		.name = "spe report",
		.description =
			"Show a table for each event of an Arm SPE recording, ours or perf's. It "
			"needs no privileges, and no Arm machine.\v"
			"KEY is symbol, dso, line, srcfile, pc, thread, process, comm, cpu, "
			"address, cacheline, page or source. EVENT is one of perf's: l1d-miss, "
			"l1d-access, llc-miss, llc-access, tlb-miss, tlb-access, branch-miss, "
			"remote-access, memory, branch or instructions. FORMAT is text, json or "
			"folded.",
		.groups = OPTIONS_OUTPUT,
		.formats = TABLE_FORMATS | FORMAT_BIT(FORMAT_FOLDED),
		.options = report_options,
		.parse = parse,
	};
	cleanup_with(settings_free) struct settings settings = { .memory_mib = DEFAULT_MEMORY_MIB };
	cleanup_with(spe_analysis_free) struct spe_analysis analysis = {};
	cleanup_with(report_free) struct report report = {};
	struct spe_tables tables = { .analysis = &analysis };
	int err = prepare(&line, argc, argv, &settings);

	settings.analysis.keys = settings.analysis.keys ?: spe_sort_keys->keys;
	settings.analysis.budget = settings.memory_mib << 20;
	settings.analysis.progress = (struct spe_progress){ show_progress, &settings };
	err = err ?: spe_analyse(&analysis, &settings.analysis);
	if (err)
		return err;
	tables.text = settings.options.format == FORMAT_TEXT ? &settings.output : NULL;
	tables.top = settings.top_given || !tables.text ? settings.top : DEFAULT_TEXT_ROWS;
	log_status(NULL);
	report_init(&report, line.name, analysis.first_ns, analysis.last_ns);
	spe_report_tables(&tables, &report);
	return finish(&settings, &report, analysis.recording.damage);
}

static int print_span(void *context, const struct spe_recording *recording,
		      const struct spe_span *span)
{
	struct output *output = &((struct settings *)context)->output;

	spe_packets_write(output, recording, span);
	return ferror(output->file.stream) ? outfile_flush(&output->file) : 0;
}

int spe_dump_main(int argc, char **argv)
{
	static const struct command_line line = {
		.name = "spe dump",
		.description = "Print the packets of an Arm SPE recording, each with its offset in "
			       "the file and its bytes. FORMAT is text or json.",
		.groups = OPTIONS_OUTPUT,
		.formats = TABLE_FORMATS,
		.options = dump_options,
		.parse = parse,
	};
	cleanup_with(settings_free) struct settings settings = {};
	cleanup_with(spe_recording_close) struct spe_recording recording = {};
	cleanup_with(report_free) struct report report = {};
	struct spe_visitor visitor = { .span = print_span, .context = &settings };
	int err = prepare(&line, argc, argv, &settings);

	/* Packets that go to a pipe are likely to reach the terminal too. */
	if (settings.output.file.path)
		visitor.progress = (struct spe_progress){ show_progress, &settings };
	err = err   ?:
		      spe_recording_open(&recording, settings.analysis.input, settings.analysis.raw,
					 &visitor);
	err = err ?: spe_recording_decode(&recording, &visitor);
	if (err)
		return err;
	report_init(&report, line.name, 0, 0);
	spe_report_recording(&report, &recording);
	return finish(&settings, &report, recording.damage);
}
