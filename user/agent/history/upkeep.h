/* Keeps a history within its age and its size: it sums older steps, and drops the oldest. */
#pragma once

#include "agent/history/facts.h"

struct retention {
	uint64_t ns, bytes;
};

/* How many facts of a subject a step keeps. */
size_t most_facts(enum tier tier, enum subject subject);

/* The caller sets the first two members, and leaves the others zero. */
struct upkeep {
	struct dictionary *dictionary;
	struct retention retention;
	uint64_t swept_at, entries; /* of the dictionary, at its last sweep */
	uint64_t trimmed; /* steps that went before their time, for want of room */
};

/* Does what is due at the Unix time `now`. The caller has begun a transaction. */
void upkeep_run(struct upkeep *self, uint64_t now);
