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
void hangs_free(struct hangs *hangs);

void hangs_note_sample(struct hangs *hangs, const struct journal_entry *sample);
/* The functions below tell what this has found. `patient` is as for looker_survey(). */
int hangs_look(struct hangs *hangs, uint64_t report_ns, bool patient);

/* A number for a wait under way whose holder is known; 0 for any other. */
uint32_t hangs_number_of(const struct hangs *hangs, const struct journal_entry *wait);
/* Gives the finding of that wait its hops, at most `most_hops` unless that is 0, and its root. */
void hangs_complete(struct hangs *hangs, uint32_t number, size_t most_hops,
		    struct finding *finding);
void hangs_report_deadlocks(struct hangs *hangs, struct causes *causes);
