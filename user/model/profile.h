/* Threads' time, by thread, stack and waker. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"
#include "model/object.h"
#include "model/spread.h"
#include "model/stack.h"

enum waker_kind {
	WAKER_NONE,
	WAKER_TASK,
	WAKER_TIMER,
	WAKER_IRQ,
	WAKER_SOFTIRQ,
	WAKER_PREEMPTED,
};

#define WAKER_NOT_YET "still blocked"

/* A thread, or an interrupt, and where it stood. Stacks are never NULL. The name is interned. */
struct party {
	const char *name;
	const struct stack *user, *kernel;
	uint32_t pid, tid;
};

/* Who woke the waker, and so on outwards. Interned like stacks. */
struct hop {
	struct party waker;
	const struct hop *next;
	uint64_t waker_kind;
};

/* What makes waits alike. Compared bytewise. */
struct wait_identity {
	struct party sleeper, waker;
	const struct hop *chain; /* NULL without --chain, or where it ends at the waker */
	const char *cgroup; /* NULL if unknown */
	const struct object *object; /* NULL if none is known */
	uint16_t waker_kind;
	/* A row that stands for many has no stacks to tell these by. The first is 0, or the kind
	 * plus 1. */
	uint8_t summed_kind;
	bool summed_idle;
	char state[2]; /* as ps shows it */
	bool sampled; /* goroutines that were found parked, and no thread */
	bool throttled; /* its cgroup's CPU limit caused most of the run-queue time */
};

struct wait_times {
	uint64_t count, blocked_ns, runq_ns, max_ns;
	uint64_t running_ns; /* only in a wall profile */
};

enum thread_state {
	THREAD_RUNNING,
	THREAD_RUNNABLE,
	THREAD_BLOCKED,
	THREAD_STATES,
	THREAD_OFF_CPU = THREAD_STATES, /* runnable and blocked together */
};

struct wait_row {
	struct wait_identity who;
	struct wait_times times;
	struct spread *spread; /* NULL without --hist */
	UT_hash_handle hh;
};

/* Starts out zeroed. */
struct profile {
	struct wait_row *rows;
	bool wall; /* all of the time: rows have no waker, and each state is shown apart */
	const struct profile *base; /* borrowed; if set, views show what changed since */
	size_t top; /* how many rows to show; 0 leaves it to the format */
	struct wait_times left_out; /* of rows that were dropped; it counts towards the total */
	bool objects; /* they were looked for */
	bool hist; /* new rows are to get a spread */
	bool delimit; /* mark the border of user and kernel frames */
};

typedef VEC(const struct wait_row *) ranked_rows;

/* What views show as one entry: a row of waits, or a row's time in one state in a wall profile. */
struct slice {
	const struct wait_row *row;
	enum thread_state state;
	uint64_t ns;
};

typedef VEC(struct slice) slice_list;

void wait_times_add(struct wait_times *sum, const struct wait_times *times);

struct wait_row *profile_add(struct profile *profile, const struct wait_identity *who,
			     const struct wait_times *times);
/* The part of its row's times that the slice stands for. */
struct wait_times slice_times(const struct slice *slice);
void profile_remove(struct profile *profile, struct wait_row *row);
void profile_clear(struct profile *profile);
/* Largest first. The caller frees the list. */
ranked_rows profile_ranked(const struct profile *profile);
/* Largest first, and at most `top` of them unless that is 0. The caller frees the list. */
slice_list profile_slices(const struct profile *profile, size_t top);
struct wait_times profile_total(const struct profile *profile);
/* The part of that which is in sampled rows. */
uint64_t profile_sampled_ns(const struct profile *profile);

static inline uint64_t off_cpu_ns(const struct wait_times *times)
{
	return times->blocked_ns + times->runq_ns;
}

static inline uint64_t total_ns(const struct wait_times *times)
{
	return off_cpu_ns(times) + times->running_ns;
}

/* The direct waker as the head of the chain, so that one loop visits all wakers. */
static inline struct hop first_hop(const struct wait_identity *who)
{
	return (struct hop){ who->waker, who->chain, who->waker_kind };
}

/* False where the thread was preempted, is still blocked, or its waker was not seen. */
static inline bool hop_woke(const struct hop *hop)
{
	return hop->waker_kind != WAKER_NONE && hop->waker_kind != WAKER_PREEMPTED;
}

/* False in a wall profile, and where a folded file names only the sleeper. */
static inline bool has_waker(const struct wait_identity *who)
{
	return who->waker_kind != WAKER_NONE || (who->waker.name && who->waker.name[0]);
}

/* Whether the row has the parts so far of waits that had not ended. */
bool wait_goes_on(const struct wait_identity *who);

uint64_t state_ns(const struct wait_times *times, enum thread_state state);
/* Time in one state. THREAD_OFF_CPU counts as blocked. */
struct wait_times times_in_state(enum thread_state state, uint64_t ns);
const char *thread_state_name(enum thread_state state);

const char *waker_kind_name(enum waker_kind kind);
/* A thread's name, or "[timer]", "[irq NAME]" and so on. The caller frees it. */
char *hop_label(const struct hop *hop);
char *waker_label(const struct wait_identity *who);
