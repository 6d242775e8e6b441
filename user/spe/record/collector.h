/* Records SPE trace into a perf.data file. */
#pragma once

#include "loader/cpu_watch.h"
#include "run/run.h"
#include "spe/record/session.h"

/* The caller sets `plan` to `everything`, and zeroes the rest. */
struct spe_recorder {
	struct collector collector;
	struct spe_plan *plan;
	const char *path;
	size_t aux_size; /* 0: the default */
	bool everything; /* even beside a COMMAND */

	struct spe_session session;
	struct cpu_watch cpu_watch;
	struct outfile *file; /* the run's */
	struct perf_writer writer;
	struct perf_header layout;
	struct spe_drain drain;
	char *label;
	uint64_t unreadable_processes;
};

struct collector *spe_recorder_init(struct spe_recorder *recorder);
