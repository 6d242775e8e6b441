/* The sums since the last report, fetched from the kernel. */
#pragma once

#include "base/hash.h"
#include "kwork/histogram.h"
#include "kwork/names.h"

struct kwork_bpf;

struct kwork_total {
	struct kwork_place {
		struct kwork_name name;
		uint64_t cpu;
	} place;
	struct kwork_sums sums;
	struct histogram histogram;
	UT_hash_handle hh;
};

struct kwork_thread {
	uint32_t key; /* its tid in the initial namespace */
	struct kwork_task task;
	UT_hash_handle hh;
};

struct kwork_cpu {
	bool traced;
	uint32_t epoch; /* that it is filling */
	uint32_t finished; /* the one that may be emptied, after a turn */
	struct kwork_edge first, last; /* at_ns is 0 until it has been online */
};

struct kwork_totals {
	struct kwork_bpf *skel;
	struct kwork_names *names;
	VEC(struct kwork_cpu) cpus; /* all that are possible */
	struct kwork_total *rows;
	struct kwork_thread *threads;
	struct kwork_split unlisted; /* of threads that found no room */
	uint64_t rows_folded, threads_folded; /* here; the kernel counts its own */
	uint64_t start_ns;
	uint64_t first_turn_ns, fetched_ns; /* the last fetch turned each CPU between these */
};

/* Sizes the maps, before the skeleton is loaded. `totals` starts out zeroed. */
void kwork_totals_open(struct kwork_totals *totals, struct kwork_bpf *skel,
		       struct kwork_names *names);
/* Once it is loaded, and before it is attached. */
int kwork_totals_set_up_cpus(struct kwork_totals *totals);
/* Adds all that the kernel has summed since the last call. */
int kwork_totals_fetch(struct kwork_totals *totals);
/* Starts afresh from the last fetch. */
void kwork_totals_reset(struct kwork_totals *totals);
void kwork_totals_close(struct kwork_totals *totals);

static inline void split_add(struct kwork_split *to, const struct kwork_split *more)
{
	to->task_ns += more->task_ns;
	to->irq_ns += more->irq_ns;
	to->softirq_ns += more->softirq_ns;
}

static inline uint64_t split_total(const struct kwork_split *split)
{
	return split->task_ns + split->irq_ns + split->softirq_ns;
}
