/* The open events of a recording, and their buffers. */
#pragma once

#include "spe/record/plan.h"
#include "spe/record/ring.h"

/* Whom to sample. With nothing set: all that runs. */
struct spe_targets {
	const id_list *pids, *tids;
	pid_t command; /* held before its exec */
	int cgroup; /* a descriptor, or negative */
	bool inherit;
};

struct spe_opened {
	int fd;
	bool samples; /* or else it tracks mappings, names and switches */
	bool waits_for_exec;
};

struct spe_cpu {
	struct spe_ring ring;
	const struct spe_unit *unit; /* NULL if it is not sampled */
	VEC(struct spe_opened) events; /* the first owns the ring */
	unsigned int restarts_due;
};

/* Starts out zeroed. */
struct spe_session {
	struct spe_plan *plan;
	struct spe_targets targets;
	size_t data_size, aux_size;
	bool aux_size_is_given;
	bool old_kernel; /* before 5.13: no build ids in mappings, no inheriting by threads alone */
	VEC(struct spe_cpu) cpus;
	struct perf_event_attr tracker;
	perf_ids tracker_ids, *unit_ids;
};

/* Changes the plan where the kernel asks for less. `aux_size` may be 0, for the default. */
int spe_session_open(struct spe_session *session, struct spe_plan *plan,
		     const struct spe_targets *targets, size_t aux_size);
void spe_session_close(struct spe_session *session);

/* Of either kind. Those of COMMAND start by themselves. */
int spe_session_enable(const struct spe_session *session, bool samples);
/* Also restarts the events that a full buffer has stopped. */
void spe_session_drain(struct spe_session *session, struct spe_drain *drain);
/* Stops all events, and drains what is left. */
void spe_session_finish(struct spe_session *session, struct spe_drain *drain);
