/*
 * A host of 300 processes in 40 cgroups, which wait at 20,000 sites. Few sites have most of the
 * waits, and one row in ten is of a process that lives only for that step.
 */
#pragma once

#include "agent/history/piece.h"

#define SIMULATED_SITES 20000
#define SIMULATED_CGROUPS 40
#define SIMULATED_KINDS 4
/* In each step that has a multiple of this in it, a thread called "checkout" stalls. */
#define SIMULATED_STALL_EVERY_NS (60 * NS_PER_S)
#define SIMULATED_STALL_NS (250 * NS_PER_MS)

/* The last is idle. */
extern const char *const simulated_kinds[SIMULATED_KINDS];

struct simulated_sums {
	uint64_t blocked_ns, runq_ns, count, cause_ns, stalls;
	uint64_t by_kind[SIMULATED_KINDS], by_cgroup[SIMULATED_CGROUPS]; /* blocked */
};

/* The caller sets `rows`, and leaves the rest zero. */
struct simulated {
	size_t rows; /* that are drawn for each step */
	struct pool pool;
	const struct stack *stacks[SIMULATED_SITES];
};

/* The same Unix times always give the same piece. */
struct step_piece *simulated_step(struct simulated *host, uint64_t from_ns, uint64_t to_ns,
				  struct simulated_sums *sums);
