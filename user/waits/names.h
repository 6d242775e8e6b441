/* From the kernel's description of waits to the models, with their names. */
#pragma once

#include "model/causes.h"
#include "stacks/store.h"
#include "waits/rows.h"

/* Starts out zeroed but for the first two members. */
struct wait_namer {
	struct stack_store *store;
	bool kernel_stacks;
	struct known_cgroup *cgroups;
};

/* Any of them may be NULL. */
struct wait_models {
	struct profile *waits, *wall;
	struct causes *causes;
};

void wait_namer_add_cgroup(struct wait_namer *namer, const struct cgroup_record *record);
/* Keeps the stacks that `rows` refer to, and drops the cgroups that are no longer in use. */
void wait_namer_keep(struct wait_namer *namer, const struct wait_rows *rows);
void wait_namer_free(struct wait_namer *namer);

struct wait_identity name_wait(struct wait_namer *namer, const struct sleeper *sleeper,
			       const struct waker *waker);
/* Adds all rows to the models, and counts the stacks that were cut short. */
void name_rows(struct wait_namer *namer, const struct wait_rows *rows, struct wait_models models,
	       struct report *report);
