/* What threads waited for, followed through their wakers to the root, and ranked. */
#pragma once

#include "model/profile.h"
#include "model/wait_kind.h"

#define MAX_CAUSE_HOPS 6

/* Beyond the waker kinds. */
enum {
	CAUSE_CPU = WAKER_PREEMPTED + 1,
	CAUSE_KINDS,
};

/* The names of roots of the kind WAKER_PREEMPTED. */
#define CAUSE_CPU_QUEUE "CPU queue"
#define CAUSE_CPU_LIMIT "cgroup CPU limit"
/* The names of those of the kind WAKER_NONE, which say why the time is not explained. */
#define CAUSE_STILL_BLOCKED "still blocked"
#define CAUSE_KILLED "killed"
#define CAUSE_BEFORE "before the trace"
#define CAUSE_BEYOND "beyond the namespace"
#define CAUSE_OBSERVER "bpfprof"
#define CAUSE_LOST "records lost"
#define CAUSE_NOT_SAMPLED "not sampled" /* to keep the agent under its ceiling */
#define CAUSE_UNKNOWN "unknown"
#define CAUSE_ELSEWHERE "other waits" /* past the hops that --chain allows */
#define CAUSE_SMALLER "smaller causes" /* of a stall that has too many to list */
#define CAUSE_SAMPLED "sampled" /* goroutines that were found parked */
/* These three say why the wait will not end. */
#define CAUSE_DEADLOCK "deadlock"
#define CAUSE_OWNER_DIED "owner died"
#define CAUSE_OWNER_FORKED "locked before a fork"
/* Rivals that are no process. */
#define RIVAL_IDLE "[idle]"
#define RIVAL_INTERRUPTS "[interrupts]"

enum doing {
	DOING_WAITING,
	DOING_RUNNING,
	DOING_UNBORN, /* the next hop is its creator */
	DOING_UNKNOWN,
};

/* Threads, of whichever process, by their name and function. Compared bytewise. */
struct standpoint {
	const char *comm;
	const struct stack *user; /* only its functions, so that lines tell no two places apart */
	const char *place; /* the innermost function that is the program's own; may be NULL */
	const struct object *object; /* without its holder; may be NULL */
	uint32_t kind; /* an enum wait_kind, if it was waiting */
	uint32_t doing;
};

/* Of the threads at a standpoint, the one that gave most of the time. */
struct example {
	uint32_t pid;
	bool among_others; /* other processes stood there too */
	const char *title; /* its command line; may be NULL */
	const struct stack *user, *kernel;
	const struct object *object; /* with its holder, if that was always the same */
	uint32_t tid; /* of a holder that was looked at; else 0 */
	uint64_t waiting_ns; /* the whole length of a wait that goes on; 0 if that is not known */
};

struct deadlocked {
	struct standpoint point;
	struct example example;
};

struct deadlock {
	VEC(struct deadlocked) members; /* each waits for the next, and the last for the first */
};

/* Who had the CPU that a thread waited for. */
struct rival {
	const char *comm, *cgroup; /* the latter may be NULL */
	uint32_t pid; /* 0 if it is not known, or stands for many */
	uint64_t ns;
};

typedef VEC(struct rival) rival_list;

struct cause_times {
	uint64_t ns;
	uint64_t count, max_ns; /* of the waits, and the most that one of them gave */
	uint64_t ongoing_ns; /* of waits that a later report will count */
	uint64_t since_ns; /* when the oldest wait that goes on began; 0 without one */
};

struct cause_key {
	struct standpoint sleeper;
	const struct standpoint *hops; /* from the direct waker outwards */
	const char *name;
	const char *file; /* that sets a CPU limit; may be NULL */
	uint32_t hop_count, kind;
	uint32_t has_gap; /* hops before the last are left out */
	uint32_t hung; /* the wait goes on, and the hops are those who hold it up now */
	uint64_t pid; /* of the sleeper, if processes are kept apart; else 0 */
};

struct cause {
	struct cause_key key;
	struct cause_times times;
	struct spread *spread; /* of the time that each wait gave; NULL without --hist */
	rival_list rivals; /* largest first, once it is ranked */
	double behind; /* how many others the first hop served first, on average */
	struct example sleeper, hops[MAX_CAUSE_HOPS];
	const char *cgroup;
	uint64_t largest_ns; /* of the findings in it; that one gave the examples */
	uint64_t judged_idle_ns; /* of those findings */
	/* Set by causes_rank(). */
	double share; /* of all that is ranked with it */
	double share_of_name; /* of all that threads of this name waited */
	size_t threads; /* that waited in this place */
	const char *caller; /* that tells it from other places in the same function; may be NULL */
	bool idle;
	UT_hash_handle hh;
};

typedef VEC(struct cause *) cause_list;

/* For people, causes that differ only in where the last hop computed are one. */
struct story {
	cause_list causes; /* largest first */
	uint64_t ns;
};

typedef VEC(struct story) story_list;

enum step_state {
	STEP_RUNNING,
	STEP_RUNNABLE,
	STEP_BLOCKED,
	STEP_UNKNOWN,
	STEP_STATES,
};

/* Of a critical path. */
struct path_step {
	uint64_t start_ns, duration_ns;
	uint32_t pid;
	enum step_state state;
	const char *comm, *title, *function; /* the last two may be NULL */
};

/* An empty one is all zeroes. */
struct causes {
	struct cause *table;
	struct place_tally *places;
	struct pool pool;
	/* Largest first. Threads that only waited for work are ranked apart. */
	cause_list ranked, idle;
	uint64_t ranked_ns, idle_ns;
	uint64_t unexplained_ns; /* of the ranked time */
	uint64_t estimated_ns; /* divided by proportion, as the detail had been forgotten */
	bool all_ranked; /* nothing is taken for idle, as in the causes of one stall */
	bool judged; /* the findings say whether they are idle, and most of a cause's time decides
		      */
	bool by_process; /* each has causes of its own */
	size_t top; /* how many of each to show; 0 leaves it to the format */
	/* The thread that ran longest. */
	struct {
		const char *comm;
		uint32_t pid;
		uint64_t running_ns,
			ready_ns; /* the latter includes the time that it was preempted */
	} busiest;
	VEC(struct deadlock) deadlocks;
	bool has_path;
	VEC(struct path_step) path; /* in the order of time, once the causes are ranked */
};

/* One thread of a finding. Only `comm` is required. */
struct finding_party {
	const char *comm, *title, *function;
	const struct stack *user, *kernel;
	const struct object *object;
	uint32_t pid, tid;
	uint64_t waiting_ns;
	enum wait_kind kind;
	enum doing doing;
	bool among_others;
};

/* Time that threads waited in one place for one reason. */
struct finding {
	struct finding_party sleeper, hops[MAX_CAUSE_HOPS];
	size_t hop_count;
	bool has_gap, hung;
	bool idle; /* see `judged` in struct causes */
	uint32_t kind;
	const char *name, *file;
	struct cause_times times;
	const struct spread *spread; /* may be NULL */
	rival_list rivals;
	double behind;
	/* Of the sleepers, and all their waits in that place. */
	const char *cgroup;
	size_t threads;
	enum wait_aim aim;
	bool on_one_object;
};

void cause_times_add(struct cause_times *to, const struct cause_times *times);

/* These four copy what they keep. Steps come from the last to the first. */
void causes_add(struct causes *causes, const struct finding *finding);
void causes_add_running(struct causes *causes, const char *comm, uint32_t pid, uint64_t running_ns,
			uint64_t ready_ns);
void causes_add_deadlock(struct causes *causes, const struct finding_party *members, size_t count);
void causes_add_step(struct causes *causes, const struct path_step *step);
/* Works out how long the waits that go on have lasted by `end_ns`. */
void causes_end_at(struct causes *causes, uint64_t end_ns);
void causes_rank(struct causes *causes, uint64_t duration_ns, size_t top);
void causes_clear(struct causes *causes);

/* Of the ranked time, that which leads to a thread that computed. */
uint64_t causes_computing_ns(const struct causes *causes);

/* Largest first, and without the waits that a later report will count. */
story_list stories_of(const cause_list *list);
void stories_free(story_list *stories);

static inline const struct standpoint *last_standpoint(const struct cause_key *key)
{
	return key->hop_count ? &key->hops[key->hop_count - 1] : &key->sleeper;
}

bool cause_is_sampled(const struct cause_key *key);
const char *doing_name(enum doing doing);
const char *cause_kind_name(uint32_t kind);
/* NULL for STEP_UNKNOWN. */
const char *step_state_name(enum step_state state);
