/*
 * Which thread had each CPU when, from a recording's context switches.
 *
 * A long recording has millions. All but each CPU's latest are kept in a scratch file.
 */
#pragma once

#include "perf/data/record.h"

/* Starts out zeroed. */
struct switches {
	VEC(struct cpu_switches *) cpus;
	bool has_file;
	int file;
	uint64_t blocks_written;
};

/* Ignores records that do not tell. */
int switches_note(struct switches *switches, const struct perf_record *record);
/* Sets `tid`, to PERF_UNKNOWN if need be. Fastest when each CPU is asked in the order of time. */
int switches_find(struct switches *switches, uint32_t cpu_number, uint64_t time, uint32_t *tid);
void switches_free(struct switches *switches);
