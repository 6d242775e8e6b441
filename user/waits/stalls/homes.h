/*
 * Finds a thread's homes, the places where it waits for work, by watching where it waits.
 *
 * Some waits show what they are for: that in accept, or on a connection that was accepted. Others,
 * such as that on a condition, may be for work or for an answer. Of two such places, the home is
 * the one that is further out in the stack, is visited more often, and takes more of the time.
 */
#pragma once

#include "waits/causes/past.h"

#define MOST_HAUNTS 6

/* A place where the thread has waited, and that may be a home. */
struct haunt {
	struct site *site; /* a plain one; NULL if the slot is free */
	uint32_t spot; /* as in the journal, of the last wait there */
	uint64_t futex; /* the address that it waited on there, or 0 */
	uint64_t seen_at;
	bool visited; /* a wait there has ended */
};

/* Of one thread. An empty one is all zeroes. */
struct haunts {
	struct haunt at[MOST_HAUNTS];
	uint64_t since; /* when the thread was first seen */
	uint64_t rested_ns; /* that it has spent in them */
};

/* One wait, which may not have ended. */
struct visit {
	const struct wait_event *event;
	uint32_t spot;
	bool interruptible;
};

/* The home that the wait is at, or NULL. It leaves a haunt for a place that may be one. */
struct site *haunts_judge(struct haunts *haunts, const struct visit *visit);
/* Learns from a wait that has ended, once it has been judged. `min_ns` is what counts as long. */
void haunts_learn(struct haunts *haunts, const struct visit *visit, bool at_home, uint64_t min_ns);
/*
 * The home at which the thread passed without waiting, or NULL. A loop that has never slept has no
 * stack to go by. If it is in epoll, `loop` stands for it, and else that is NULL.
 */
struct site *haunts_pass(struct haunts *haunts, uint32_t spot, struct site *loop, uint64_t time);
void haunts_mark(const struct haunts *haunts);

/* Whether work comes in there, so that the time until the thread is back is that of a job. */
bool home_takes_work(const struct site *home);
/* Whether a thread that leaves it is known to come back. */
bool home_is_established(const struct site *home);
/* Whether a wait there may still be for an answer, which only its cause would show. */
bool home_is_doubtful(const struct site *home);
/* "its event loop", to follow "away from". */
const char *home_words(const struct site *home);
