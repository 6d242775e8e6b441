/* Runs the iterators of bpf/waits/looks.h. */
#pragma once

#include <bpf/libbpf.h>

#include "loader/spool.h"
#include "waits/hangs/survey.h"
#include "waits/reach.h"

/* So long must each member of a deadlock have waited: some programs unlock each other's mutexes. */
#define DEADLOCK_NS (250 * NS_PER_MS)

struct looker {
	struct bpf_program *threads, *descriptors;
	bool *takes_stacks;
	struct spool *spool;
	struct reach reach;
};

/*
 * Looks until it has all the processes that the targets wait for, which it blames. With `patient`,
 * it gives a deadlock that has just formed the time to prove itself.
 */
int looker_survey(const struct looker *looker, bool patient, struct survey *survey);
/* With its stacks. False if the thread has gone. */
bool looker_look_closely(const struct looker *looker, uint32_t tid, struct thread_look *thread);

/* When the last member of a deadlock began to wait. */
uint64_t deadlock_began(const struct survey *survey, const struct knot *knot);
