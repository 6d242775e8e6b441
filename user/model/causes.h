/* What threads waited for, followed through their wakers to the root, and ranked. */
#pragma once

#include "model/profile.h"
#include "model/wait_kind.h"

#define MAX_CAUSE_HOPS 8

/* One waker in a chain, and how the time for which it was waited for divides. */
struct chain_step {
	struct party waker; /* with its stacks at the wakeup */
	enum waker_kind kind;
	const struct stack *wait_user, *wait_kernel; /* where it waited for the next; else NULL */
	uint64_t running_ns, queued_ns, throttled_ns, elsewhere_ns;
};

static inline uint64_t step_own_ns(const struct chain_step *step)
{
	return step->running_ns + step->queued_ns + step->throttled_ns + step->elsewhere_ns;
}

/* Threads, of whichever process, by their name and function. Compared bytewise. */
struct standpoint {
	const char *comm;
	const struct stack *user; /* only its functions, so that lines tell no two places apart */
	const char *place; /* the innermost function that is the program's own; may be NULL */
	uint32_t kind; /* an enum wait_kind, if it waited */
	uint32_t waited;
};

/* Beyond the waker kinds. */
enum {
	CAUSE_CPU = WAKER_PREEMPTED + 1,
	CAUSE_KINDS,
};

#define CAUSE_ELSEWHERE "other waits"
#define CAUSE_CPU_QUEUE "CPU queue"
#define CAUSE_CPU_LIMIT "cgroup CPU limit"

struct cause_key {
	struct standpoint sleeper;
	const struct standpoint *hops; /* from the direct waker outwards */
	const char *name;
	uint32_t hop_count, kind;
};

struct cause {
	struct cause_key key;
	uint64_t ns;
	/* Of the largest contribution. */
	struct party sleeper;
	const struct stack *sleeper_user, *hop_users[MAX_CAUSE_HOPS]; /* to show, with lines */
	uint32_t hop_pids[MAX_CAUSE_HOPS];
	const struct stack *last_kernel; /* of the last hop; NULL without one */
	const char *cgroup;
	uint64_t largest_ns;
	/* Set by causes_rank(). */
	double share; /* of all that threads of this name waited */
	size_t threads; /* that waited in this place */
	const char *caller; /* that tells it from other places in the same function; may be NULL */
	UT_hash_handle hh;
};

typedef VEC(struct cause *) cause_list;

/* Starts out zeroed. */
struct causes {
	struct cause *table;
	struct place_tally *places;
	struct pool pool;
	/* Largest first. Threads that only waited for work are ranked apart. */
	cause_list ranked, idle;
	size_t top; /* how many of each to show; 0 leaves it to the format */
};

/* `steps` are the row's wakers: at least one. Names are copied, and stacks are borrowed. */
void causes_add(struct causes *causes, const struct wait_identity *who,
		const struct wait_times *times, const struct chain_step *steps, size_t count);
void causes_rank(struct causes *causes, uint64_t duration_ns, size_t top);
void causes_clear(struct causes *causes);

const char *cause_kind_name(uint32_t kind);
