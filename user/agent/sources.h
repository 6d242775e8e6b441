/* The collectors that the agent runs side by side. One that fails does not stop the others. */
#pragma once

#include "agent/findings.h"
#include "agent/history/piece.h"
#include "agent/kwork_metrics.h"
#include "agent/throttle_metrics.h"
#include "agent/wait_metrics.h"
#include "loader/meter.h"
#include "waits/collector.h"

enum source_id {
	SOURCE_WAITS,
	SOURCE_KWORK_TIME,
	SOURCE_KWORK_DELAYS,
	SOURCE_THROTTLE,
	SOURCE_PMU,
	SOURCES,
};

#define SOURCE_BIT(id) (1U << (id))

struct source {
	const char *name;
	struct collector *collector; /* NULL unless it is running */
	struct meter meter;
	uint64_t cpu_ns;
	uint64_t poll_gap_ns, polled_ns;
	uint64_t quiet_until_ns;
};

struct sources {
	struct metrics *metrics;
	struct wait_metrics wait_metrics;
	struct waits_settings waits;

	struct source all[SOURCES];
	struct kwork_metrics kwork_time, kwork_delays;
	struct throttle_metrics throttle;
	struct findings findings;
	struct notes notes; /* for the history, which takes them away */
	bool paused;
};

/* The result must not move once it has been started. */
struct sources sources_new(struct metrics *metrics, const struct waits_settings *waits,
			   struct wait_metrics wait_metrics);

/* These fail only when no collector is left. `wanted` is a set of SOURCE_BITs. */
int sources_start(struct sources *sources, unsigned int wanted, struct run *run);
int sources_begin(struct sources *sources, struct run *run, uint64_t now);
int sources_poll(struct sources *sources, struct run *run);
/* Has them detach their frequent hooks, or attach them again. */
int sources_pause(struct sources *sources, bool pause);
/* Never in a pause. Brings the metrics up to date. `report` is filled in by the collector of waits.
 */
int sources_report(struct sources *sources, struct run *run, struct report *report);
/* Right after `report`: finds the causes and stalls since `from_ns`, if those are collected. */
int sources_explain(struct sources *sources, uint64_t from_ns, const struct report *report,
		    struct explanation *found);
void sources_stop(struct sources *sources);

/* The time so far in all their BPF programs. */
uint64_t sources_cpu_ns(struct sources *sources);
/* "waits, kwork, pmu". The caller frees it. */
char *sources_describe(const struct sources *sources);

static inline struct collector *sources_waits(const struct sources *sources)
{
	return sources->all[SOURCE_WAITS].collector;
}
