/* From the kernel's description of waits to the models, with their names. */
#pragma once

#include "loader/cgroups.h"
#include "stacks/store.h"
#include "waits/objects.h"
#include "waits/rows.h"

struct wait_namer {
	struct stack_store *store;
	bool kernel_stacks, samples_by_tick;
	struct cgroup_names cgroups;
	struct object_names objects;
};

/* Either may be NULL. */
struct wait_models {
	struct profile *waits, *wall;
};

struct wait_namer wait_namer_new(struct stack_store *store, bool kernel_stacks,
				 bool samples_by_tick);
void wait_namer_free(struct wait_namer *namer);

/* Mark stacks, cgroups and objects as in use, so that they outlast the next forgetting. */
void wait_namer_keep_wait(struct wait_namer *namer, const struct sleeper *sleeper,
			  const struct waker *waker);
void wait_namer_keep(struct wait_namer *namer, const struct wait_rows *rows);

const struct stack *name_kernel_stack(struct wait_namer *namer, const struct sleeper *sleeper);
struct hop name_waker(struct wait_namer *namer, const struct waker *waker);
struct wait_identity name_wait(struct wait_namer *namer, const struct sleeper *sleeper,
			       const struct waker *waker);
/* Moves all rows to the models, and counts the stacks that were cut short. */
void name_rows(struct wait_namer *namer, struct wait_rows *rows, struct wait_models models,
	       struct report *report);
