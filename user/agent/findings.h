/* The sink that turns the audit's findings into metrics, and the books that they come from. */
#pragma once

#include "agent/history/piece.h"
#include "agent/metrics.h"
#include "base/numbering.h"
#include "pmu/audit/collector.h"

struct findings {
	struct audit_sink sink;
	struct metrics *metrics;
	struct notes *notes; /* set by the caller */
	struct audit_options options; /* with `audit`, for the collector that feeds it */
	struct audit audit;
	struct numbering earlier; /* the findings of the last report, as a set */
	VEC(char *) new_faults; /* sentences, until findings_tell() */
};

struct findings findings_new(struct metrics *metrics, struct meter *meter);
/* Creates the series that exist from the start. */
void findings_open(struct findings *self);
/* Warns of each fault that has begun since the last call. */
void findings_tell(struct findings *self);
/* Once the collector has stopped. */
void findings_free(struct findings *self);
