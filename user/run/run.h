/* The one run loop: targets, signals, COMMAND, intervals and output, around a collector. */
#pragma once

#include "run/options.h"
#include "run/target.h"

struct collector;

struct run {
	const struct run_options *options;
	struct target target;
	struct output output; /* for what is streamed; flushed after each poll */
	struct outfile recording; /* see run_open_recording() */
	bool probing; /* doctor only wants to know whether start() works */
	bool busy; /* set by poll() when it has work left, so that the loop does not sleep */
	uint64_t tick_ns; /* set by a collector that wants poll() more often than usual */
	uint64_t report_due_ns; /* set by poll() for one report at that time; UINT64_MAX for none */
	bool keeps_reports; /* set by start() if the loop is not to write them, as by a server */
	int epoll;
};

/* The first member of a collector's own struct. Only start() and report() are required. */
struct collector {
	const char *subject; /* completes "Tracing ..." */
	/* Loads and attaches. A log_warning() here makes doctor say "limited". */
	int (*start)(struct collector *self, struct run *run);
	/* Counting begins at `now_ns`. */
	int (*begin)(struct collector *self, struct run *run, uint64_t now_ns);
	/* Called twenty times a second, and when a watched descriptor is readable. */
	int (*poll)(struct collector *self, struct run *run);
	/*
	 * Fills in all since the last report, and resets. It may move the report's end to the
	 * present. What it lends lasts until the next call.
	 */
	int (*report)(struct collector *self, struct run *run, struct report *report);
	/* A few words for the status line. */
	void (*status)(struct collector *self, char *text, size_t size);
	/* Releases all that start() got, however far it came. */
	void (*stop)(struct collector *self);
	/* Detaches its frequent hooks, or attaches them again. No report is asked for in between.
	 */
	int (*pause)(struct collector *self, bool pause);
};

/* Returns an exit status, or an error that has been told. */
int run_collector(const char *command, const struct run_options *options,
		  struct collector *collector);

/* Starts and stops the collector with no thread to trace. */
int run_probe(const struct run_options *options, struct collector *collector);

/*
 * Opens `run->recording`, for what a collector saves besides its reports. A thread writes it, and
 * the loop makes it appear at the end. The collector bounds what it queues.
 */
int run_open_recording(struct run *run, const char *path);

/* Has poll() called as soon as `fd` is readable. */
int run_watch(struct run *run, int fd);
