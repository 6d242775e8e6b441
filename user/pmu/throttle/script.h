/* A user's Python handlers, run by a python3 of their own that has none of our capabilities. */
#pragma once

#include <sys/types.h>

#include "pmu/throttle/pairs.h"

struct script {
	const char *path;
	pid_t pid;
	int socket;
	bool live;
	VEC(struct script_call) pending;
	size_t sent_bytes; /* of those */
	uint64_t dropped; /* calls; its owner resets this */
};

/*
 * Returns once the file has been run, and its trace_begin() too. A `live` trace cannot wait for a
 * slow script, so calls are then kept for it up to a limit, and dropped beyond that.
 */
int script_start(struct script *script, const char *path, bool live);
int script_call(struct script *script, const struct throttle_edge *edge);
/* Sends the calls that are pending. Fails if the script has. */
int script_flush(struct script *script);
/* Has it run trace_end(), and waits for it. */
int script_finish(struct script *script);
/* Takes a zeroed one too. */
void script_close(struct script *script);
