/*
 * A row as one line of names, the way folded files and flame graphs have it: the thread and its
 * frames from the root up, then for each waker a border, its frames from the leaf down, and its
 * name. In a wall profile the state follows the thread's frames instead. An object is one
 * more frame after the sleeper's user frames.
 */
#pragma once

#include "model/profile.h"
#include "out/frames.h"

#define PATH_BORDER "--"
#define PATH_UNNAMED "[unnamed]"

enum step_kind {
	STEP_THREAD, /* or an interrupt */
	STEP_USER,
	STEP_KERNEL,
	STEP_BORDER,
	STEP_STATE,
	STEP_SCRIPT, /* a user frame in the language of a runtime */
};

struct step {
	const char *name; /* never empty */
	enum step_kind kind;
	unsigned int hop; /* 0 the sleeper, 1 its waker, and so on */
};

/* Starts out zeroed, and serves for one row after another. Names stay valid until path_free(). */
struct path {
	VEC(struct step) steps;
	struct pool labels;
	struct frame_texts texts;
};

void path_of(struct path *path, const struct wait_identity *who, enum thread_state state);
void path_free(struct path *path);

static inline bool step_is_frame(const struct step *step)
{
	return step->kind == STEP_USER || step->kind == STEP_SCRIPT || step->kind == STEP_KERNEL;
}

/* The name of its kind of wait; NULL for running time. */
const char *slice_wait_kind(const struct slice *slice);

static inline bool slice_is_throttled(const struct slice *slice)
{
	return slice->row->who.throttled &&
	       (slice->state == THREAD_RUNNABLE || slice->state == THREAD_OFF_CPU);
}

/* "[running]" and so on. */
const char *thread_state_frame(enum thread_state state);
