/*
 * A kernel worker serves everybody, so what it did before it got a job does not explain the wait
 * that the job ends. The time up to then goes to whatever brought it the job.
 */
#pragma once

#include "waits/causes/past.h"

/* The worker is ending a wait of `waiter` just now, in a job that it got during that wait. */
struct job_event {
	struct thread *waiter, *worker;
	uint32_t switches; /* the waiter's, which tell its wait from others */
	uint64_t began, given; /* the wait, and the job */
	struct site *root; /* what gave the job, unless `giver` did */
	struct thread *giver;
	uint32_t giver_switches;
};

void workers_note_job(struct past *past, const struct job_event *event);
/* For each of a thread's waits for work. */
void workers_note_idle(struct thread *worker, const struct period *period);
/* Sets `first` in the period of a wait that a kernel thread has ended, if that served others. */
void workers_explain(struct past *past, const struct wait_event *event, struct period *period,
		     uint64_t since);
