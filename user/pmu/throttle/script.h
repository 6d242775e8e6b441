/* A user's Python handlers, run by a python3 of their own that has none of our capabilities. */
#pragma once

#include <sys/types.h>

#include "pmu/throttle/pairs.h"

/* Starts out zeroed. */
struct script {
	const char *path;
	pid_t pid;
	int socket;
	VEC(struct script_call) pending;
};

/* Returns once the file has been run, and its trace_begin() too. */
int script_start(struct script *script, const char *path);
int script_call(struct script *script, const struct throttle_edge *edge);
/* Sends the calls that are pending. Fails if the script has. */
int script_flush(struct script *script);
/* Has it run trace_end(), and waits for it. */
int script_finish(struct script *script);
void script_close(struct script *script);
