/* The collecting thread's side of the history: it gathers reports into pieces, step by step. */
#pragma once

#include "agent/history/historian.h"
#include "agent/sources.h"

/* The caller sets the first three members, and leaves the others zero. */
struct recorder {
	struct sources *sources;
	struct historian *historian;
	uint64_t step_ns;

	struct kept *waits; /* since the last piece */
	uint64_t trace;
	uint64_t handed_to_ns; /* the end of the last piece */
	uint64_t due_ns; /* the end of this step */
};

void recorder_begin(struct recorder *self, uint64_t now);
/* Hands a piece to the historian if the step ends with this report, or if one is `wanted`. */
int recorder_add(struct recorder *self, const struct report *report, bool wanted);
void recorder_free(struct recorder *self);
