/* The agent: one collector for the run loop, which runs the others and serves what they find. */
#pragma once

#include "agent/access.h"
#include "agent/sources.h"

struct agent_settings {
	union address address;
	char *token; /* NULL: anyone may ask */
	unsigned int sources; /* SOURCE_BITs; not empty */
	double max_overhead; /* a part of the machine's CPU time */
	uint64_t history_ns, retire_ns, max_cgroups;
	struct waits_settings waits;
};

/* `settings` must outlive the collector. Once it has been run, free() it. */
struct collector *agent_new(const struct agent_settings *settings);
