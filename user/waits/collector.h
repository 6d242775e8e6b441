/* The collector behind offwake, why and wall: the loader's half of bpf/waits.bpf.c. */
#pragma once

#include "abi/waits.h"
#include "loader/meter.h"
#include "out/stall_log.h"
#include "run/run.h"
#include "stacks/stacks.h"

#define DEFAULT_SAMPLE_HZ 499

/* What a report holds. */
enum waits_view {
	VIEW_WAITS,
	VIEW_CAUSES,
	VIEW_WALL,
	VIEW_WAITS_AND_WALL, /* as the first, and see waits_wall_profile() */
};

struct waits_settings {
	struct waits_config filter; /* but for what follows from the view, target and format */
	struct stack_settings stacks;
	enum waits_view view;
	uint64_t top, sample_hz;
	uint64_t chain; /* the most wakers to follow; 0 is one for offwake, and all for why */
	bool idle, delimit, path;
	bool stalls; /* with VIEW_CAUSES: only those are explained, and the filter says how long
			they are */
	uint64_t history_stall_ns; /* unless 0, causes and stalls this long are found beside a
				      profile */
	bool places; /* as pprof wants them, whatever the format */
	/*
	 * Forget stacks, files and cgroups that are no longer in use, so that a report's names last
	 * only until the next. Threads that slept throughout a report are not hidden.
	 */
	bool long_lived;
	struct meter *meter; /* may be NULL */
};

struct waits_settings waits_defaults(void);

/* `settings` must outlive the collector. Once it has been run, free() it. */
struct collector *waits_new(const struct waits_settings *settings);

/*
 * Takes stacks for only this share of a busy thread's waits, from 0 to 1. Reports weigh those, so
 * that each thread's totals stay exact. Time that finds no stack to go to is "[not sampled]".
 */
void waits_set_stack_share(struct collector *collector, double share);

/* It takes the setting `pauses` and a kernel that keeps the sums, and running time is not caught
 * up. */
bool waits_can_pause(const struct collector *collector);

/*
 * Under VIEW_WAITS_AND_WALL: from now on, count running time and sample it, or do not. Returns
 * false where the machine allows no samples; running time is then "[not sampled]".
 */
bool waits_count_running(struct collector *collector, bool on);
/* Of the last report, and until the next. */
const struct profile *waits_wall_profile(struct collector *collector);

/* What is found beside a profile. The caller frees both, and each stall's text. */
struct explanation {
	struct causes causes;
	VEC(struct kept_stall) stalls; /* the longest */
	uint64_t shorter_stalls; /* that were told, and are not among those */
	struct stall_counts {
		uint64_t count, total_ns;
	} by_kind[STALL_KINDS]; /* of all that ended */
};

/*
 * With `history_stall_ns`, right after a report: moves all since the last call into `found`, which
 * is zeroed. `report` has the times of that, and gets its losses.
 */
int waits_explain(struct collector *collector, struct report *report, struct explanation *found);
