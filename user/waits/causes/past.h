/*
 * Keeps the recent past of every thread, lock and CPU, and explains each wait from it as it ends.
 *
 * Events must come in the order in which threads came on a CPU. A waker was on one before it woke
 * anybody, so its past is whole by the time that a walk needs it. Nothing here knows of BPF, of
 * files or of the time of day.
 */
#pragma once

#include "waits/causes/ledger.h"
#include "waits/causes/walk.h"

/* A thread that runs for longer between two waits has done more than wait again. */
#define RESUME_WITHIN_NS (2 * NS_PER_MS)
/* The most detail that tidying keeps. */
#define FINEST_RATIO 4096

/* When a lock was last released, and by whom. */
struct turn {
	uint64_t at;
	struct track *by;
	struct track *lock; /* NULL unless the last waits for it overlapped */
};

struct thread {
	uint32_t tid;
	uint32_t switches; /* as in struct journal_entry */
	bool switches_known;
	bool of_kernel; /* set by the caller */
	uint8_t execs; /* set by the caller, as in struct journal_entry */
	struct track *track;
	uint64_t running_ns, preempted_ns; /* since the last report */
	uint64_t unknown_until; /* the end of the last stretch in which its records are missing */
	uint64_t lost_sight_at; /* set by the caller: the end of a wait that may have gone on */
	uint64_t listed_in; /* the number of the last report that found it waiting */

	/* A wait that a timer or a signal ended, and that the thread may take up again. */
	struct {
		struct site *site; /* NULL if there is none */
		uint64_t since, ran_ns;
	} paused;
	/* Its last wait for a lock whose address is not known. */
	struct {
		struct site *site;
		struct turn turn;
	} baton;
	/* For a kernel thread: its last wait for work, and when a process last gave it other work.
	 */
	struct period last_idle;
	uint64_t last_served_at;
	/* If a worker has ended its wait with these switches: what explains that up to the job. */
	struct {
		struct track *track;
		uint32_t switches;
	} job;

	bool used;
	UT_hash_handle hh;
};

struct past {
	struct cast cast;
	struct tracks tracks;
	struct ledger ledger;
	struct ledger stall_ledger; /* empty, except while a stall is explained */
	struct walk walk;
	struct thread *threads;
	struct lock *locks;
	VEC(struct track *) cpus;

	uint64_t start, end; /* of the trace; all times are clamped to it */
	uint64_t now; /* of the latest event */
	bool has_gaps; /* set by the caller once events have been dropped */
	uint64_t serial, reports;
	uint64_t coarsest_ratio; /* that the budget may force; see past_tidy() */
	/* Unless 0, older detail goes even if a wait needs it, as on a host some wait always does.
	 */
	uint64_t longest_ns;
	size_t budget, tidy_at; /* in bytes */
	uint64_t ratio; /* by which the tracks were last coarsened */

	/* For the critical path. */
	struct {
		uint32_t pid; /* set by the caller; 0 without a command */
		uint64_t began;
		struct track *last; /* of its threads to exit */
	} command;
	/* Called for each process that a target's time is put down to. May be NULL. */
	void (*blame)(void *context, uint32_t pid);
	void *context;
};

struct identity {
	struct actor_key actor;
	uint32_t tid;
	bool is_new; /* so an earlier thread with this id is another */
};

struct wait_event {
	struct thread *thread;
	uint32_t switches;
	uint64_t began, woken, ran;
	struct site *site; /* where it was blocked; NULL if it was only preempted, or is new */
	uint64_t object; /* what it waited on, as far as one number in its process tells */
	struct site *root; /* what ended the wait, unless that was `waker`'s doing */
	struct thread *waker; /* may be NULL if `root` is set; for a new thread, its creator */
	uint32_t waker_switches;
	/* Of a lock whose waiters time out only to ask for it, who had it by then; or NULL. */
	struct thread *holder;
	struct site *limit; /* the root for its runnable time, if a cgroup's limit caused that */
	uint32_t queue_cpu;
	bool counted, traced, is_new;
	bool interrupted; /* by a signal */
	bool delivered; /* it has woken a user thread since it last blocked */
	bool for_output; /* it is known to have waited for room to write, or to connect */
	bool unended; /* the trace ends first */
};

/* `past` must not move afterwards. It keeps to about `budget` bytes. */
void past_init(struct past *past, uint64_t start, size_t budget);
void past_free(struct past *past);

/* Finds the thread or adds it, and takes its name and process to be these from now on. */
struct thread *past_thread(struct past *past, const struct identity *who);
/* NULL for a thread that has not been seen. */
struct thread *past_find(struct past *past, uint32_t tid);

void past_add_wait(struct past *past, const struct wait_event *event);
/* The thread set another going at `time`. Returns its track, which explains the time until then. */
struct track *past_add_waking(struct past *past, struct thread *waker, uint32_t switches,
			      uint64_t time);
/* `site` may be NULL, if the sample has no stack. */
void past_add_sample(struct past *past, struct thread *thread, uint32_t switches, uint64_t time,
		     struct site *site);
void past_add_exit(struct past *past, struct thread *thread, uint32_t switches, uint64_t time);
/* From `time` on, `cpu` belongs to `rival`. Before that it was idle since `idle_from`, unless 0. */
void past_add_turn(struct past *past, uint32_t cpu, struct site *rival, uint64_t time,
		   uint64_t idle_from, uint64_t interrupt_ns);
/* From `time` on, it is not known who has any of them. */
void past_lose_cpus(struct past *past, uint64_t time);

/* For a wait that goes on at a report which is not the last. It will be counted when it ends. */
void past_add_ongoing(struct past *past, const struct wait_event *event);
/* Brings the track up to the start of a wait that goes on. */
void past_run_up_to(struct past *past, const struct wait_event *event);
/* A period for a wait that goes on, and that the thread has been in since `from`. */
struct period past_open_period(struct past *past, const struct wait_event *event, uint64_t from);
/* Has those blamed that the walk has passed through. */
void past_blame(struct past *past);
/* Does that too, and moves what the walk has found to one of its ledgers. */
void past_book(struct past *past, struct ledger *ledger, const struct charge *charge);
/* Moves all that is explained into `causes`. `hops` is as for ledger_close(). */
void past_report(struct past *past, uint64_t time, struct causes *causes, size_t hops);
