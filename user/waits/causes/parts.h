/* A stretch of time, divided among trails. */
#pragma once

#include "waits/causes/cast.h"

/* What one sample counts for, so that a share of a few samples is not rounded away. */
#define SAMPLE_VOTES 1024

/*
 * A trail names roles, and many processes may share one. This says who the hops were, by a running
 * majority vote: it ends at those who gave more than half of the time, if any did.
 */
struct witnesses {
	struct actor *actors[MAX_CAUSE_HOPS];
	uint64_t lead_ns;
	uint8_t other_names, other_pids; /* a bit for each hop at which others took part */
};

struct part {
	struct trail *trail;
	struct site *detail; /* a rival that had the CPU, or a sample, which has votes for time */
	uint64_t ns, votes;
	struct witnesses who;
};

typedef VEC(struct part) part_list;

/* For witnesses_add(), where the two differ. */
void witnesses_mix(struct witnesses *to, const struct witnesses *who, size_t hops);

static inline void witnesses_add(struct witnesses *to, const struct witnesses *who, size_t hops)
{
	to->other_names |= who->other_names;
	to->other_pids |= who->other_pids;
	for (size_t i = 0; i < hops; i++)
		if (to->actors[i] != who->actors[i])
			return witnesses_mix(to, who, hops);
	to->lead_ns += who->lead_ns;
}

void witnesses_mark(const struct witnesses *who, size_t hops);

/* Makes equal parts one, from index `first` on. */
void parts_merge(part_list *parts, size_t first);
/*
 * Merges them too. Threads with many call paths each can make more trails than they make waits, so
 * if many are left, the slight ones are shortened.
 */
void parts_condense(struct cast *cast, part_list *parts, size_t first);
void parts_mark(const part_list *parts);

/* Puts a thread that was blocked at `site` before the part's trail. */
void part_prefix(struct cast *cast, struct part *part, struct site *site, struct actor *actor);
void part_drop_first_hop(struct part *part);
/* Leaves out the hops through those that queued at `site` too, for a sleeper that stood there. */
void part_fold(struct part *part, const struct site *site);
/* Leaves only the thread at the root, and with `keep_first` the direct waker too. */
void part_shorten(struct cast *cast, struct part *part, bool keep_first);
