/* What workloads share: a clock, and the gate that tests and benchmarks hold them at. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000LL

/* For a call that sets errno. */
#define MUST(condition) ((condition) ? (void)0 : workload_die(#condition))

static inline __attribute__((noreturn)) void workload_die(const char *what)
{
	fprintf(stderr, "workload: %s: %s\n", what, strerror(errno));
	_exit(1);
}

static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static inline int64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

/*
 * Call gate("ready") before the work and gate("done") after it. Under a test, which sets
 * WORKLOAD_GATE, each says its word on stderr and waits for a line on stdin.
 */
static inline void gate(const char *word)
{
	char byte = 0;

	fflush(stdout);
	if (!getenv("WORKLOAD_GATE"))
		return;
	fprintf(stderr, "%s\n", word);
	while (byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1)
		continue;
}
