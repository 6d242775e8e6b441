/* A command is one entry of one table, which dispatch, the help and doctor all read. */
#pragma once

#include "run/options.h"

struct command {
	const char *name;
	const char *summary;
	/* argv[0] is the name. Returns an exit status, or an error that has been told. */
	int (*main)(int argc, char **argv);
	/*
	 * For doctor: really tries what the command needs. An error makes it unavailable and a
	 * warning limited, each told as "cause; remedy". NULL leaves the command out.
	 */
	int (*probe)(const struct run_options *options);
};

/* Ends with NULL. */
extern const struct command *const commands[];
