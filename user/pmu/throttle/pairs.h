/* Pairs throttles with unthrottles, and sums them up for each event. */
#pragma once

#include <linux/perf_event.h>

#include "base/hash.h"
#include "model/report.h"
#include "pmu/actor.h"

/* With HZ=100. Each tick unthrottles whatever is on the CPU. */
#define LONGEST_TICK_NS 10000000ULL

/* A throttle or an unthrottle. */
struct throttle_edge {
	bool throttles;
	uint64_t time_ns, id, stream_id;
	int32_t cpu, pid, tid; /* -1 where a file does not say */
	/* Only a live trace has these. */
	uint64_t count, enabled_ns, running_ns;
};

/* The event that was opened. Each copy that a child inherits is a stream of it. */
struct throttled_event {
	uint64_t id;
	/* Set by whoever adds it, and kept up to date. */
	char *name;
	struct perf_event_attr attr;
	struct perf_actor owner, watched;
	int32_t cpu;
	bool of_task, has_ring, closed;
	/* Set by the same before a report; 0 where unknown. */
	uint64_t scheduled_ns;
	double rate; /* of the thing counted, per second; else it is taken from the edges */

	struct throttle_sums {
		uint64_t throttles, unthrottles, first_ns, last_ns;
		uint64_t timed, timed_ns; /* episodes whose length is known */
		uint64_t untimed;
		/* From an unthrottle to the next throttle. */
		uint64_t bursts, burst_ns, burst_count;
	} sums;
	UT_hash_handle hh;
};

struct rate_limit {
	uint64_t before, after; /* samples per second; 0 where unknown */
	uint64_t changed_ns;
	bool estimated;
};

/* All zeros are an empty one. */
struct throttling {
	struct throttled_event *events;
	struct throttle_stream *streams, *throttled_tasks;
	uint64_t tick_ns; /* 0: unknown, as for a file */
	struct rate_limit limit;
	uint64_t unpaired;
};

struct throttled_event *throttling_find(struct throttling *all, uint64_t id);
struct throttled_event *throttling_add_event(struct throttling *all, uint64_t id);
void throttling_add_edge(struct throttling *all, struct throttled_event *event,
			 const struct throttle_edge *edge);
/* A task leaves its CPU and takes its events along. One of `cpu` and `tid` is -1. */
void throttling_add_switch(struct throttling *all, int32_t cpu, int32_t tid, uint64_t time_ns);

/* Time throttled while scheduled. */
uint64_t throttled_ns(const struct throttled_event *event);
/* Of the time in which it was being throttled again and again, the part in which it sampled. */
double throttled_duty(const struct throttled_event *event);

typedef VEC(const struct throttled_event *) throttled_events;

/* Those that were throttled, by owner. The caller frees the vector. */
throttled_events throttling_ranked(const struct throttling *all);
/* Gives the report its fault, its loss and, as remarks, the warnings. */
void throttling_judge(const struct throttling *all, struct report *report);
/* The same, with the table of events. */
void throttling_report(const struct throttling *all, struct report *report);
/* Zeroes the sums, and forgets closed events. */
void throttling_reset(struct throttling *all);
void throttling_free(struct throttling *all);
