/*
 * A profile, and its base if it has one, as a tree of paths. In a wall profile the state follows
 * the thread's name here, so that each frame stands for one state.
 */
#pragma once

#include "base/numbering.h"
#include "out/path.h"

/* Whose time a frame shows. The first three are those of enum thread_state. */
enum flame_side {
	SIDE_SLEEPER = THREAD_OFF_CPU,
	SIDE_WAKER,
	SIDE_ROOT,
	FLAME_SIDES,
};

struct flame_node {
	uint32_t name; /* an index into the names */
	uint32_t parent, depth;
	uint8_t side, kind; /* an enum flame_side and an enum step_kind */
	uint64_t ns, base_ns; /* with all below it */
};

struct flame_sample {
	struct slice slice;
	uint32_t node; /* where its path ends */
	bool in_base;
};

struct flame {
	VEC(struct flame_node) nodes; /* the root first, then depth first in order of names */
	VEC(struct flame_sample) samples; /* in order of their nodes, the base's last in each */
	VEC(const char *) names;
	struct numbering numbers;
	struct path path;
};

/* Takes the profile's `top` slices, but all beside a base. The profile must outlive the tree. */
void flame_build(struct flame *flame, const struct profile *profile);
void flame_free(struct flame *flame);

/* Adds it to the names if it is new. It is not copied. */
uint32_t flame_name(struct flame *flame, const char *name);
