/* Profiles that outlast their reports, in bounded memory. */
#pragma once

#include <stdatomic.h>

#include "base/intern.h"
#include "model/report.h"

#define HISTORY_SLICES 10

/* A sum of reports, with its own copy of every name. */
struct kept {
	struct report report; /* its profile is the one below */
	struct profile profile;
	struct pool pool;
	size_t max_bytes;
	bool keeps_ids; /* otherwise threads that wait alike share a row, and take less room */
	bool keeps_places; /* as pprof wants them; otherwise call sites in one function share a row
			    */
	atomic_uint holders; /* while there are several, nobody changes it */
};

struct kept *kept_new(const char *command, uint64_t start_ns, size_t max_bytes);
/* When room runs out, the smallest rows are summed as one, which the kept report calls a loss. */
void kept_add(struct kept *kept, const struct report *report, const struct profile *profile);
size_t kept_bytes(const struct kept *kept);
/* Lets go of it; the last holder frees it. Takes NULL too. */
void kept_free(struct kept *kept);

struct history {
	uint64_t span_ns;
	VEC(struct kept *) slices; /* oldest first */
};

struct history history_new(uint64_t span_ns);
void history_add(struct history *history, const struct report *report);
/*
 * The slices that reach into the last `ns`, without copying them. Another thread may sum and free
 * the result while `history` goes on growing. There must have been a report.
 */
struct history history_share(const struct history *history, uint64_t ns);
struct kept *history_sum(const struct history *history);
void history_free(struct history *history);
