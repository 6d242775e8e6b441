/*
 * Finds stalls in the events of the targets' threads: when each began and ended, and of which kind
 * it is. Like the engine of causes that it follows, it knows nothing of BPF or of the clock.
 */
#pragma once

#include "model/stall.h"
#include "waits/stalls/homes.h"

/* A stall that has not ended is told after so long. */
#define ONGOING_NS NS_PER_S

/* A stall before its causes are known. */
struct spell {
	struct thread *thread;
	enum stall_kind kind;
	uint64_t id; /* the same when it is told again */
	uint64_t from, to; /* the first may lie before the trace */
	struct site *site; /* of the wait, or of the home; NULL for a wait for a CPU */
	const struct wait_event *open; /* the wait that it ends in, if that goes on */
	uint64_t open_from; /* when that began, with the timeouts that came before it */
	uint64_t unwatched_ns; /* of an absence: its first part, in which no pass could be seen */
	bool ongoing;
	bool idle; /* a wait at a home */
	bool doubtful; /* it may yet have been for an answer */
};

/* The caller sets the first four members, and may leave the others zero. */
struct stall_finder {
	struct past *past;
	uint64_t min_ns;
	void (*found)(void *context, const struct spell *spell);
	void *context;

	/* Set by the caller: from when passes are reported; UINT64_MAX while they are not. */
	uint64_t passes_from;
	bool tells_again; /* set by the caller: a stall that goes on is told as it grows */
	uint64_t passes_needed_at; /* the last time that a thread was busy enough to need that */

	struct vigil *vigils;
	uint64_t ids;
	uint64_t idle_waits; /* that were long enough for a stall */
	uint64_t unseen; /* stretches as long as a stall, in which records are missing */
};

typedef VEC(uint32_t) tid_list;

void stall_finder_free(struct stall_finder *finder);

/* Call each of these four after the past has had the event. */
void stall_finder_wait(struct stall_finder *finder, const struct visit *visit);
void stall_finder_sample(struct stall_finder *finder, struct thread *thread);
void stall_finder_exit(struct stall_finder *finder, struct thread *thread);
/* The thread made calls at `spot` that did not wait, from the time `first` to `last`. */
void stall_finder_passes(struct stall_finder *finder, struct thread *thread, uint32_t spot,
			 bool in_epoll, uint64_t first, uint64_t last);

/*
 * A wait is known only once it has ended. So the end of an absence, and a stall that goes on, show
 * only to a look at the thread. This gives those that need one. The caller frees the list.
 */
tid_list stall_finder_overdue(const struct stall_finder *finder, uint64_t now);
/* What such a look found. With `last`, the trace is over, and all that is long enough is told. */
void stall_finder_waiting(struct stall_finder *finder, const struct visit *visit, bool last);
/* For the threads that were overdue at `now`, or with `last` all, and were not found waiting. */
void stall_finder_running(struct stall_finder *finder, uint64_t now, bool last);

/* Before the past is tidied: the earliest time that a stall may yet go back to. */
uint64_t stall_finder_horizon(struct stall_finder *finder);
void stall_finder_mark(const struct stall_finder *finder);
