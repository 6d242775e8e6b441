/* Turns what audit.bpf.c sends into records, and gives each to the model and to --save. */
#pragma once

#include "perf/event/pmu.h"
#include "pmu/audit/books.h"
#include "run/run.h"

struct journal {
	struct audit *audit;
	const struct target *target;
	pmu_list pmus;
	struct outfile *saved; /* the run's; NULL without --save */
	uint64_t not_saved; /* since the last report */
	struct known_event *events;
	unsigned int listings; /* finished so far */
	unsigned int closures; /* for the owner of the journal to reset */
};

static inline struct journal journal_new(struct audit *audit)
{
	return (struct journal){ .audit = audit };
}

enum snapshot_source {
	SNAPSHOT_FROM_HOOK,
	SNAPSHOT_FROM_LIST,
};

/* `save` may be NULL. */
int journal_open(struct journal *journal, const char *save, struct run *run);
void journal_close(struct journal *journal);

void journal_add(struct journal *journal, const struct audit_record *record);
void journal_snapshot(struct journal *journal, const struct perf_snapshot *snapshot,
		      enum snapshot_source source);
/* Events that an earlier listing had, and this one lacked, have closed. */
void journal_end_listing(struct journal *journal, uint64_t began_ns);
/* A look gets a record only if it shows a change. This records the latest of the others. */
void journal_write_states(struct journal *journal);
/* Whether no listing has the event, and nothing else has told of it since then. */
bool journal_lacks_news(const struct journal *journal, uint64_t id, uint64_t since_ns);
/* False if it was never introduced. */
bool journal_presume_closed(struct journal *journal, uint64_t id);
void journal_step(struct journal *journal, const struct audit_step *step);
void journal_still(struct journal *journal, const struct audit_still *still);
/* Records what the kernel's sums have gained since the last call. */
void journal_counter(struct journal *journal, const struct audit_counter *counter, uint64_t now);
bool journal_has_closed(const struct journal *journal, uint64_t id);

/* Records the report's losses and its end. The books can then be judged. */
int journal_end_report(struct journal *journal, struct report *report);
