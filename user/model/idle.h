/* Tells threads that wait for work from threads that wait for an answer. No stack says which. */
#pragma once

#include "model/causes.h"

/* What is known of all waits in one place. An empty one is all zeroes. */
struct place_facts {
	uint64_t ns;
	uint64_t woken_by_others_ns;
	uint64_t held_up_ns; /* traced to something that no idle thread waits for */
	uint64_t served_ns; /* spent behind others, at a thread that was occupied */
	size_t threads;
	enum wait_aim aim;
	bool on_one_object;
};

void place_facts_add(struct place_facts *facts, const struct finding *finding);
bool place_is_idle(const struct standpoint *place, const struct place_facts *facts,
		   uint64_t duration_ns);
/* For a wait that goes on, and whose holder is known. */
bool hang_is_idle(const struct cause_key *key, enum wait_aim aim);
/* For goroutines. */
bool parked_is_idle(const struct standpoint *place);

/*
 * For a profile, which knows less: whether the row's blocked time is of a kind that idle threads
 * have. Some waits for an answer are among those.
 */
bool wait_looks_idle(const struct wait_identity *who);
