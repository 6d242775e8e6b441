/* Who keeps whom waiting now, from two looks at the threads. It needs no kernel itself. */
#pragma once

#include "abi/looks.h"
#include "model/wait_for.h"

typedef VEC(struct thread_look) thread_looks;
typedef VEC(struct descriptor_look) descriptor_looks;
typedef VEC(uint32_t) pid_list;

/* An empty one is all zeroes. The descriptors were listed between the two looks. */
struct survey {
	thread_looks earlier, threads;
	descriptor_looks descriptors;
};

/* Call it once all three are filled in. */
void survey_sort(struct survey *survey);
void survey_free(struct survey *survey);

/* NULL if it was not looked at. */
const struct thread_look *survey_thread(const struct survey *survey, uint32_t pid, uint32_t tid);
/* Whether it was in the same wait, for the same holder, at both looks, and did not run between. */
bool survey_is_steady(const struct survey *survey, const struct thread_look *thread);
/* For a process, that is its first thread that lives. NULL if there is none, or several. */
const struct thread_look *survey_holder(const struct survey *survey,
					const struct thread_look *thread);

/* The processes that the targets wait for, directly or through others. The caller frees it. */
pid_list survey_awaited(const struct survey *survey, bool *needs_descriptors);
/* The deadlocks that hold targets up. Their members are indices of `threads`. */
knot_list survey_deadlocks(const struct survey *survey);
