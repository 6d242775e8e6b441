/* Profiles that outlast their reports, in bounded memory. */
#pragma once

#include <stdatomic.h>

#include "base/intern.h"
#include "model/report.h"

/* What tells rows apart besides names, functions and cgroups. */
enum kept_detail {
	KEEP_PID = 1 << 0, /* of the sleeper */
	KEEP_ALL_IDS = 1 << 1,
	KEEP_PLACES = 1 << 2, /* as pprof wants them */
	KEEP_OBJECTS = 1 << 3,
};

/* A sum of reports, with its own copy of every name. */
struct kept {
	struct report report; /* its profile is the one below */
	struct profile profile;
	struct pool pool;
	unsigned int details;
	atomic_uint holders; /* while there are several, nobody changes it */
};

#define KEPT_BYTES (6 << 20)

struct kept *kept_new(const char *command, uint64_t start_ns, unsigned int details);
/* Past KEPT_BYTES the smallest rows are summed by kind, which the kept report calls a loss. */
void kept_add(struct kept *kept, const struct report *report, const struct profile *profile);
size_t kept_bytes(const struct kept *kept);
/* Lets go of it; the last holder frees it. Takes NULL too. */
void kept_free(struct kept *kept);
