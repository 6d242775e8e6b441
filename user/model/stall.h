/* One stall of one thread, with its causes and a timeline of the threads on its path. */
#pragma once

#include "base/util.h"
#include "model/causes.h"

enum stall_kind {
	STALL_WAIT, /* one long wait */
	STALL_BUSY, /* a long absence from the place where the thread waits for work */
	STALL_KINDS,
};

/* A stretch of a lane. Brief ones are merged, and what took most of the time stands for them. */
struct segment {
	uint64_t start_ns, duration_ns;
	enum step_state state;
	enum wait_kind kind; /* if it was blocked */
	const char *function; /* may be NULL, as may the next two */
	const struct stack *user;
	const struct object *object;
	bool mixed;
};

/* What one thread did, in the order of time. */
struct lane {
	const char *comm;
	uint32_t pid, tid;
	VEC(struct segment) segments;
};

/* It owns its causes and its lanes, and borrows the rest. */
struct stall {
	uint64_t id;
	enum stall_kind kind;
	uint64_t start_ns, duration_ns;
	uint64_t unwatched_ns; /* at the start of an absence, in which a pass would have been missed
				*/
	bool ongoing, idle;
	bool cut_short; /* it ended in a pause, somewhat later than this says */
	const char *comm, *title, *cgroup; /* the last two may be NULL */
	uint32_t pid, tid;
	/* For STALL_BUSY: the place that it was away from. */
	struct {
		const char *words, *function; /* the latter may be NULL */
		const struct stack *user;
	} home;
	struct causes causes;
	VEC(struct lane) lanes; /* its own comes first */
};

/* The agent tells a stall that goes on again, once it has grown by so much. */
static inline uint64_t stall_told_again_after(uint64_t duration_ns)
{
	return MAX(10 * NS_PER_S, duration_ns / 8);
}

void stall_free(struct stall *stall);
const char *stall_kind_name(enum stall_kind kind);
/* Whether most of it goes back to something that no idle thread waits for, such as the disk. */
bool stall_is_held_up(const struct stall *stall);
/* The cause that shows where the thread itself spent most of the time. NULL if there is none. */
const struct cause *stall_main_place(const struct stall *stall);
