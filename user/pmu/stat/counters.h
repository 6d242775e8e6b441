/* The kernel's events behind stat: one for each event on each CPU or thread. */
#pragma once

#include "pmu/stat/counts.h"

struct place {
	pid_t tid; /* -1: every thread */
	int cpu; /* -1: every CPU */
	bool from_exec; /* counts from its next exec, and not from counters_enable() */
	bool with_threads, with_children; /* that it starts later */
};

struct counter {
	int fd;
	size_t event;
	struct place place;
	bool leads, in_error;
	struct reading reported;
};

/* Starts out zeroed. */
struct counters {
	event_list *events;
	int *refusals; /* as in struct counts */
	VEC(struct counter) all;
	bool user_only;
};

void counters_init(struct counters *counters, event_list *events);
/* Opens them disabled. An event that this machine lacks is only noted; so is a thread's exit. */
int counters_open(struct counters *counters, const struct place *place);
/* Warns of each event that was refused, or fails if all were. */
int counters_check(const struct counters *counters);
void counters_enable(const struct counters *counters);
/* Looks for events in ERROR, a state that is forgotten when their task exits. */
void counters_poll(struct counters *counters);
/* Adds what they have gained since the last call. */
int counters_read(struct counters *counters, struct counts *counts, bool last);
void counters_close(struct counters *counters);
