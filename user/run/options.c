#include "run/options.h"

#include <ctype.h>

#include "abi/types.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "sys/process.h"

enum {
	KEY_COMM = 0x1000,
	KEY_CGROUP,
	KEY_NO_INHERIT,
	KEY_INTERVAL,
	KEY_BTF,
	KEY_FORMAT,
	KEY_STRICT,
};

static const struct {
	unsigned int group; /* 0: every command */
	struct argp_option option;
} shared[] = {
	{ OPTIONS_TARGET, { .doc = "What to trace (default: everything):", .group = 10 } },
	{ OPTIONS_TARGET, { "pid", 'p', "PID[,PID]", 0, "These processes", 10 } },
	{ OPTIONS_TARGET, { "tid", 't', "TID[,TID]", 0, "These threads", 10 } },
	{ OPTIONS_TARGET, { "comm", KEY_COMM, "NAME", 0, "Processes and threads so named", 10 } },
	{ OPTIONS_TARGET, { "cgroup", KEY_CGROUP, "PATH", 0, "This cgroup and those below", 10 } },
	{ OPTIONS_TARGET, { "no-inherit", KEY_NO_INHERIT, NULL, 0, "Not their children", 10 } },
	{ OPTIONS_TIME, { .doc = "For how long (default: until Ctrl-C or exit):", .group = 11 } },
	{ OPTIONS_TIME,
	  { "duration", 'D', "SECONDS", 0, "Stop after this long: 10, 500ms, 5m, 2h", 11 } },
	{ OPTIONS_TIME,
	  { "interval", KEY_INTERVAL, "SECONDS", 0, "Report and reset this often", 11 } },
	{ OPTIONS_OUTPUT, { .doc = "Output:", .group = 12 } },
	{ OPTIONS_OUTPUT,
	  { "format", KEY_FORMAT, "FORMAT", 0, "Default: by FILE's extension, or text", 12 } },
	{ OPTIONS_OUTPUT, { "output", 'o', "FILE", 0, "Write there instead of to stdout", 12 } },
	{ OPTIONS_OUTPUT, { "strict", KEY_STRICT, NULL, 0, "Exit 4 on any loss or fault", 12 } },
	{ 0, { .doc = "Other:", .group = 13 } },
	{ OPTIONS_KERNEL, { "btf", KEY_BTF, "FILE", 0, "Read the kernel's types from there", 13 } },
	{ 0, { "verbose", 'v', NULL, 0, "Show details, and libbpf's log", 13 } },
	{ 0, { "help", 'h', NULL, 0, "Show this help", 13 } },
};

struct parsing {
	const struct command_line *line;
	struct run_options *options;
	void *settings;
	int error; /* already told */
	int previous_key;
	const char *duration; /* as it was given, if it was */
	/* If that was a plain number right after -p or -t: the option, and its last id. */
	char id_option;
	uint32_t last_id;
};

static int parse_comm(const char *name, struct target_options *target)
{
	if (!*name || strlen(name) >= COMM_SIZE)
		return log_usage("invalid --comm '%s': the kernel keeps 1 to %d bytes of a name; "
				 "give it as /proc/PID/comm shows it",
				 name, COMM_SIZE - 1);
	if (target->comm)
		return log_usage("--comm is given twice; give one name, or list processes with -p");
	target->comm = name;
	return 0;
}

static int parse_target(int key, const char *value, struct target_options *target)
{
	switch (key) {
	case 'p':
		return parse_ids("-p", value, &target->pids);
	case 't':
		return parse_ids("-t", value, &target->tids);
	case KEY_COMM:
		return parse_comm(value, target);
	case KEY_CGROUP:
		if (target->cgroup || !*value)
			return log_usage(
				"--cgroup takes one path; give the cgroups' common parent");
		target->cgroup = value;
		return 0;
	case KEY_NO_INHERIT:
		target->no_inherit = true;
		return 0;
	default:
		return OPTION_UNKNOWN;
	}
}

static int parse_shared(int key, const char *value, struct run_options *options)
{
	switch (key) {
	case KEY_INTERVAL:
		return parse_seconds("--interval", value, &options->interval_ns);
	case KEY_BTF:
		options->btf = value;
		return 0;
	case KEY_FORMAT:
		options->format_name = value;
		return 0;
	case 'o':
		options->output = value;
		return 0;
	case KEY_STRICT:
		options->strict = true;
		return 0;
	case 'v':
		log_set_verbose(true);
		return 0;
	default:
		return parse_target(key, value, &options->target);
	}
}

static bool looks_like_duration(const char *argument)
{
	return isdigit((unsigned char)*argument) ||
	       (*argument == '.' && isdigit((unsigned char)argument[1]));
}

/* -p $(pidof name) gives ids with spaces between them, and the second is then the duration. */
static void note_stray_id(struct parsing *parsing, const char *value)
{
	const struct target_options *target = &parsing->options->target;
	const id_list *ids = parsing->previous_key == 'p' ? &target->pids : &target->tids;

	if ((parsing->previous_key != 'p' && parsing->previous_key != 't') ||
	    value[strspn(value, "0123456789")])
		return;
	parsing->id_option = (char)parsing->previous_key;
	parsing->last_id = ids->at[ids->len - 1];
}

static int parse_duration(struct parsing *parsing, int key, const char *value)
{
	const char *first = parsing->duration, *stray = parsing->id_option ? first : value;

	if (key == OPTION_POSITIONAL && !parsing->id_option)
		note_stray_id(parsing, value);
	parsing->duration = value;
	if (!first)
		return parse_seconds("duration", value, &parsing->options->duration_ns);
	if (parsing->id_option)
		return log_usage("the duration is given twice, as %s and %s; if %s is an id, join "
				 "the ids with commas: -%c %u,%s",
				 first, value, stray, parsing->id_option, parsing->last_id, stray);
	return log_usage("the duration is given twice, as %s and %s; give one", first, value);
}

/* In "-p 1234 5", 5 is the id of a kernel thread too, but hardly meant as one. */
static void warn_of_stray_id(const struct parsing *parsing)
{
	uint64_t id = parsing->options->duration_ns / NS_PER_S;
	autofree char *name = parsing->id_option && id > 1 ? process_name((pid_t)id) : NULL;

	if (name && (id > parsing->last_id || process_has_program((pid_t)id)))
		log_warning("%s is taken as the duration, but is also the id of %s; to trace both, "
			    "join the ids with commas: -%c %u,%s",
			    parsing->duration, name, parsing->id_option, parsing->last_id,
			    parsing->duration);
}

static _Noreturn void show_help(const struct argp *argp, const struct command_line *line)
{
	autofree char *name = xasprintf("bpfprof %s", line->name);

	argp_help(argp, stdout, ARGP_HELP_SHORT_USAGE | ARGP_HELP_LONG | ARGP_HELP_DOC, name);
	exit(STATUS_DONE);
}

static error_t on_option(int key, char *value, struct argp_state *state)
{
	struct parsing *parsing = state->input;
	const struct command_line *line = parsing->line;
	int result = OPTION_UNKNOWN;

	if (key == 'h')
		show_help(state->root_argp, line);
	if (key == ARGP_KEY_ERROR && !parsing->error)
		parsing->error = log_usage(
			"'%s' is not an option here, or lacks its value; see bpfprof %s --help",
			state->argv[MAX(state->next - 1, 1)], line->name);
	if (key >= ARGP_KEY_END)
		return ARGP_ERR_UNKNOWN;
	if (line->groups & OPTIONS_TIME &&
	    (key == 'D' || (key == OPTION_POSITIONAL && looks_like_duration(value))))
		result = parse_duration(parsing, key, value);
	else if (line->parse)
		result = line->parse(key, value, parsing->settings);
	if (result == OPTION_UNKNOWN)
		result = parse_shared(key, value, parsing->options);
	if (result == OPTION_UNKNOWN)
		result =
			log_usage("unexpected argument '%s'; %ssee bpfprof %s --help", value,
				  line->groups & OPTIONS_TIME ? "put -- before a command, or " : "",
				  line->name);
	parsing->error = result;
	parsing->previous_key = key;
	return result ? EINVAL : 0;
}

static struct argp_option *join_options(const struct command_line *line)
{
	VEC(struct argp_option) all = {};

	for (const struct argp_option *own = line->options;
	     own && (own->name || own->key || own->doc); own++)
		vec_push(&all, *own);
	for (size_t i = 0; i < ARRAY_SIZE(shared); i++)
		if (!shared[i].group || (shared[i].group & line->groups))
			vec_push(&all, shared[i].option);
	vec_push(&all, (struct argp_option){});
	return all.at;
}

/* Returns how many arguments stand before the "--". */
static int split_command(int argc, char **argv, struct target_options *target)
{
	for (int i = 1; i < argc; i++) {
		if (!streq(argv[i], "--"))
			continue;
		if (i + 1 == argc)
			return log_usage("no command follows --; name one, or leave out the --");
		target->command = argv + i + 1;
		return i;
	}
	return argc;
}

int options_parse(const struct command_line *line, int argc, char **argv,
		  struct run_options *options, void *settings)
{
	autofree struct argp_option *all = join_options(line);
	autofree char *timed = xasprintf("%s%s[SECONDS] [-- COMMAND...]", line->arguments ?: "",
					 line->arguments ? " " : "");
	struct parsing parsing = { .line = line, .options = options, .settings = settings };
	const struct argp argp = {
		.options = all,
		.parser = on_option,
		.args_doc = line->groups & OPTIONS_TIME ? timed : line->arguments,
		.doc = line->description,
	};
	int format;

	if (line->groups & OPTIONS_TIME)
		argc = split_command(argc, argv, &options->target);
	if (argc < 0)
		return argc;
	if (argp_parse(&argp, argc, argv, ARGP_NO_ERRS | ARGP_NO_HELP | ARGP_IN_ORDER, NULL,
		       &parsing))
		return parsing.error ?: -EUSAGE;
	format = format_choose(options->format_name, options->output, line->formats);
	if (format < 0)
		return format;
	if (options->interval_ns && format_is_document(format))
		return log_usage("%s holds one report, and --interval makes many; leave it out, or "
				 "save json for bpfprof report",
				 format_name(format));
	options->format = format;
	warn_of_stray_id(&parsing);
	return 0;
}

void options_free(struct run_options *options)
{
	vec_free(&options->target.pids);
	vec_free(&options->target.tids);
}

bool target_is_everything(const struct target_options *target)
{
	return !target->pids.len && !target->tids.len && !target->comm && !target->cgroup &&
	       !target->command;
}
