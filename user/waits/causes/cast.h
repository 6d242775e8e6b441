/*
 * Who and what explanations are made of: actors, the sites where they stand, and trails of sites.
 * Each is stored once, so equal ones are equal as pointers. What is no longer marked is swept away.
 */
#pragma once

#include "abi/types.h"
#include "base/hash.h"
#include "model/causes.h"
#include "waits/stalls/habits.h"

#define RECENT_TRAILS 8

enum ledger_id {
	LEDGER_OF_WAITS,
	LEDGER_OF_STALL,
	LEDGERS,
};

/* What a site says of the threads that stand there. The last three kinds of site are no threads. */
enum stance {
	STANCE_BLOCKED,
	STANCE_RUNNING,
	STANCE_QUEUED,
	STANCE_LIMITED,
	STANCE_UNBORN, /* the thread did not exist yet, so its creator comes next */
	STANCE_UNKNOWN,
	STANCE_ROOT, /* where a trail ends */
	STANCE_SAMPLE, /* a function in which a thread computed */
	STANCE_RIVAL, /* who had the CPU */
};

/* Threads of one role that stand in one place, whatever their process. */
struct site {
	uint64_t key; /* a hash of the members down to `user`, whose lines are left out */
	enum stance stance;
	uint32_t kind; /* an enum wait_kind; for a root, an enum waker_kind or CAUSE_CPU */
	enum wait_aim aim;
	uint32_t pid; /* of a rival that is told apart from its namesakes; a hung root's number */
	const char *name; /* a role, or the name of a root */
	const char *detail; /* a sample's function, a rival's cgroup, or the file of a CPU limit */
	const struct stack *user, *kernel; /* never NULL; `kernel` is the first that was seen */
	const char *function;
	bool on_futex, on_own_futex;

	/* See object_sites.h. Without an object, a site is its own plain one. */
	struct site *plain;
	const struct object *object;
	bool holders_differ;

	/* For telling a pool, whose threads wait on one object, from clients that each have their
	 * own. */
	struct {
		uint64_t object, waits, shared_waits, output_waits;
		uint32_t tid;
	} last;
	struct habits habits;
	uint32_t rivals; /* of this name that have been told apart */
	struct trail *recent[RECENT_TRAILS]; /* of those with this site at their head */
	struct account *accounts[LEDGERS]; /* that each ledger has for it, or NULL */
	bool used;
	UT_hash_handle hh;
};

/* The threads of one process that have one name. */
struct actor {
	struct actor_key {
		uint32_t pid, incarnation;
		uint32_t numbers; /* so many of the last in its name may only count a pool's threads
				   */
		char comm[COMM_SIZE];
	} key;
	const char *role; /* its name, or for a pool's numbered threads a pattern such as "io-*" */
	const char *cgroup; /* may be NULL */
	char *title; /* may be NULL */
	uint64_t role_id, cgroup_id;
	struct site *stances[STANCE_ROOT], *rival; /* made when they are first needed */
	bool used;
	UT_hash_handle hh;
};

/* The hops from a direct waker outwards, and then a root. */
struct trail {
	struct trail_key {
		struct site *site;
		struct trail *next; /* NULL at the root */
		uint64_t after_gap; /* hops before this one were left out */
	} key;
	uint32_t hops;
	uint64_t weight_ns; /* scratch space for parts_condense() */
	bool used;
	UT_hash_handle hh;
};

enum common_root {
	ROOT_CPU,
	ROOT_QUEUE,
	ROOT_LOST,
	ROOT_UNKNOWN,
	COMMON_ROOTS,
};

struct cast {
	struct actor *actors;
	struct site *sites;
	struct trail *trails;
	struct site *roots[COMMON_ROOTS], *idle, *interrupts;
	struct pool pool;
	size_t pool_bytes_kept; /* by the last sweep that tidied the pool */
	size_t bytes; /* of all but the pool */
	bool samples_by_stack; /* and not only by function */
};

void cast_init(struct cast *cast);
void cast_free(struct cast *cast);

/* `comm` has COMM_SIZE bytes, or ends sooner. */
struct actor_key actor_key_of(uint32_t pid, uint32_t tid, uint32_t incarnation, const char *comm);
struct actor *cast_actor(struct cast *cast, const struct actor_key *key);
/* For a new thread, or one that took another name. After an exec it has a title of its own. */
void actor_inherit_title(struct actor *actor, const struct actor *from);
void actor_set_cgroup(struct cast *cast, struct actor *actor, uint64_t id, const char *path);

/* Takes NULL. */
uint64_t hash_text(uint64_t hash, const char *text);
/* Copies what it needs of `wanted`, whose stacks may be NULL. */
struct site *cast_site(struct cast *cast, const struct site *wanted);
/* `file` may be NULL. */
struct site *cast_root(struct cast *cast, uint32_t kind, const char *name, const char *file);
/* Where a kernel thread waits for work, if there is no stack of that. */
struct site *cast_idle_site(struct cast *cast, const struct actor *actor);

/* The three below are called for each switch, and these only when they have no answer at hand. */
struct site *actor_find_site(struct cast *cast, struct actor *actor, enum stance stance);
struct site *actor_find_rival(struct cast *cast, struct actor *actor);
struct trail *cast_find_trail(struct cast *cast, struct site *site, struct trail *next,
			      bool after_gap);

/* For the stances that need no stack. */
static inline struct site *actor_site(struct cast *cast, struct actor *actor, enum stance stance)
{
	return actor->stances[stance] ?: actor_find_site(cast, actor, stance);
}

static inline struct site *actor_as_rival(struct cast *cast, struct actor *actor)
{
	return actor->rival ?: actor_find_rival(cast, actor);
}

static inline struct trail **recent_trail(struct site *site, const struct trail *next)
{
	return &site->recent[mix(0, (uintptr_t)next) % RECENT_TRAILS];
}

static inline struct trail *cast_trail(struct cast *cast, struct site *site, struct trail *next,
				       bool after_gap)
{
	struct trail *recent = *recent_trail(site, next);

	return recent && recent->key.next == next && recent->key.after_gap == after_gap ?
		       recent :
		       cast_find_trail(cast, site, next, after_gap);
}

/* Each takes NULL. */
static inline void actor_mark(struct actor *actor)
{
	if (actor)
		actor->used = true;
}

static inline void site_mark(struct site *site)
{
	if (site)
		site->used = true;
}

void trail_mark(struct trail *trail);
/* Frees all that was not marked since the last call. Names and stacks of the rest may move. */
void cast_sweep(struct cast *cast);

static inline size_t cast_bytes(const struct cast *cast)
{
	return cast->bytes + cast->pool.bytes;
}
