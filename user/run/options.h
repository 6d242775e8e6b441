/* The options that commands share, as argp groups, and the parser that joins them to their own. */
#pragma once

#include <argp.h>

#include "base/parse.h"
#include "out/output.h"

struct target_options {
	id_list pids, tids;
	const char *comm, *cgroup;
	bool no_inherit;
	char **command; /* NULL without one */
};

struct run_options {
	struct target_options target;
	uint64_t duration_ns, interval_ns; /* 0: none */
	const char *btf;
	const char *output, *format_name;
	enum format format; /* set once all is parsed */
	bool strict;
};

enum option_group {
	OPTIONS_TARGET = 1 << 0, /* -p -t --comm --cgroup --no-inherit */
	OPTIONS_TIME = 1 << 1, /* SECONDS -D --interval -- COMMAND */
	OPTIONS_KERNEL = 1 << 2, /* --btf */
	OPTIONS_OUTPUT = 1 << 3, /* --format -o --strict */
	OPTIONS_TRACING = OPTIONS_TARGET | OPTIONS_TIME | OPTIONS_KERNEL | OPTIONS_OUTPUT,
};

/* The `key` under which a command's parser gets each argument that is not an option. */
#define OPTION_POSITIONAL ARGP_KEY_ARG
/* What it returns for a key, or a positional argument, that is not its own. */
#define OPTION_UNKNOWN 1

struct command_line {
	const char *name; /* "offwake", "spe report" */
	const char *arguments; /* for the usage line, besides those of OPTIONS_TIME; may be NULL */
	const char *description; /* a \v parts the text before the options from the text after */
	unsigned int groups, formats;
	const struct argp_option *options; /* keys of long options start at 256 */
	/* Returns 0, OPTION_UNKNOWN, or an error that it has told. May be NULL. */
	int (*parse)(int key, const char *value, void *settings);
};

/* argv[0] is skipped. --help prints and exits. Every command has -v. */
int options_parse(const struct command_line *line, int argc, char **argv,
		  struct run_options *options, void *settings);
void options_free(struct run_options *options);

bool target_is_everything(const struct target_options *target);
