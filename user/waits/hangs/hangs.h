/*
 * Explains the waits that nothing has ended, for which the journal has no waker. At each report it
 * follows them from holder to holder, and finds the deadlocks among them.
 */
#pragma once

#include "waits/causes/sites.h"
#include "waits/hangs/looker.h"

#define REMEMBERED_SAMPLES 256

struct hangs {
	struct looker looker;
	struct sites *sites;
	struct survey survey;
	knot_list deadlocks;
	struct hung_thread *threads; /* one for each of the survey's */
	struct pool pool; /* of their stacks and objects */
	uint64_t report_ns; /* the end of the report, as of which waits have their lengths */
	/* A thread that is on a CPU has no stack to read, so it is shown with its last sample. */
	struct last_sample {
		uint64_t user_stack, at_ns;
		uint32_t tid;
	} samples[REMEMBERED_SAMPLES];
};

/* The caller frees it with hangs_free(), which takes NULL. */
struct hangs *hangs_new(const struct looker *looker, struct sites *sites);
void hangs_free(struct hangs *self);

void hangs_note_sample(struct hangs *self, const struct journal_entry *sample);
/* The functions below tell what this has found. `patient` is as for looker_survey(). */
int hangs_look(struct hangs *self, uint64_t report_ns, bool patient);

/* A root of its own, with a number, for a wait under way whose holder is known; else NULL. */
struct site *hangs_root(const struct hangs *self, uint32_t pid, uint32_t tid, uint32_t switches);
/* Gives the finding of that wait its hops, at most `most_hops` unless that is 0, and its root. */
void hangs_complete(struct hangs *self, uint32_t number, size_t most_hops, struct finding *finding);
void hangs_report_deadlocks(struct hangs *self, struct causes *causes);
/* Only the one that the wait with this root is in, or leads to. */
void hangs_report_deadlock_behind(struct hangs *self, const struct site *root,
				  struct causes *causes);
