/* The agent: one collector for the run loop, which runs the others and serves what they find. */
#pragma once

#include "agent/access.h"
#include "agent/push/fleet.h"
#include "agent/recorder.h"

struct agent_settings {
	union address address;
	char *token; /* NULL: anyone may ask */
	unsigned int sources; /* SOURCE_BITs; not empty */
	double max_overhead; /* a part of the machine's CPU time */
	uint64_t history_ns; /* the range of a question that gives none */
	uint64_t step_ns, retire_ns, max_cgroups;
	const char *host; /* NULL for the kernel's name of it */
	struct historian *historian; /* open, and not yet started */
	struct fleet *fleet; /* likewise */
	struct waits_settings waits;
};

/* `settings` must outlive the collector. Once it has been run, free() it. */
struct collector *agent_new(const struct agent_settings *settings);
