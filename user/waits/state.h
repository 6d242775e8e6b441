/* What the files of the waits collector share. Others use waits/collector.h. */
#pragma once

#include "abi/target.h"
#include "loader/probes.h"
#include "loader/spool.h"
#include "waits/causes/explainer.h"
#include "waits/chains.h"
#include "waits/collector.h"
#include "waits/cpu_sampler.h"
#include "waits/goroutines.h"
#include "waits/journal.h"

/* It needs the types above. */
#include "waits.skel.h"

enum sampling {
	SAMPLING_NONE,
	SAMPLING_BY_TIMER,
	SAMPLING_BY_TICK,
};

struct waits {
	struct collector collector;
	const struct waits_settings *settings;
	struct waits_bpf *skel;
	struct probes probes;
	struct spool spool;
	enum sampling sampling;
	struct cpu_sampler sampler;

	struct stacks stacks;
	struct wait_namer namer;
	struct wait_feed feed;
	struct goroutines goroutines;
	struct profile profile, wall;

	/* With a journal, one of the two reads it. */
	struct wait_journal journal;
	struct chains chains;
	struct explainer *explainer;
	struct stall_log stall_log;
	uint64_t looked_for_stalls_ns;
	struct bpf_link *call_hook; /* see stalls/call_hook.c */
	struct causes parked; /* beside a profile: the goroutines since the last explanation */
	uint64_t entries_reported;
	struct report
		pending; /* only its losses: those of stacks forgotten since the last report */

	struct {
		uint64_t count, ns;
	} pauses; /* since the last report */

	bool hide_idle;
	uint64_t rows_drained;
	uint64_t drawn_ns; /* when chance last decided which waits get stacks */
};

static inline bool has_wall(const struct waits_settings *settings)
{
	return settings->view == VIEW_WALL || settings->view == VIEW_WAITS_AND_WALL;
}

static inline bool finds_causes(const struct waits_settings *settings)
{
	return settings->view == VIEW_CAUSES || settings->history_stall_ns;
}

static inline bool finds_stalls(const struct waits_settings *settings)
{
	return settings->stalls || settings->history_stall_ns;
}

static inline bool has_journal(const struct waits_settings *settings)
{
	return finds_causes(settings) || settings->chain;
}

/* In start.c: loads and attaches the object, and connects it to the parts above. */
int waits_start(struct collector *collector, struct run *run);
/* Runs an iterator, and handles the records that it sends as they come. */
int waits_iterate(struct waits *self, struct bpf_program *program);
/* For why: finds the holders of hung threads, and then the command lines of all in reach. */
int waits_look_around(struct waits *self, uint64_t report_ns, bool patient);

/* In collector.c: has the waits under way sent as they were at `at`, and reads all that has come.
 */
int waits_list(struct waits *self, uint64_t at);
void waits_catch_up(struct waits *self);
/* Catches up the threads that are behind, and takes the stacks of those that have stalled. */
int waits_find_stalls(struct waits *self);
/* In pauses.c. The second also estimates where the rows' unseen time was spent. */
int waits_pause(struct collector *collector, bool pause);
void waits_report_pauses(struct waits *self, struct report *report);
/* In stalls/looks.c. */
int waits_look_for_stalls(struct waits *self);
/* In stalls/call_hook.c: attaches or detaches it, by what the journal has shown up to `now`. */
int waits_tend_call_hook(struct waits *self, struct run *run, uint64_t now);
