/* Waits as the kernel describes them, summed until a report turns them into a profile. */
#pragma once

#include "abi/waits.h"
#include "collect/stacks/store.h"

/* Starts out zeroed but for the first two members. */
struct wait_rows {
	struct stack_store *store;
	bool kernel_stacks;
	struct raw_row *table;
	struct known_cgroup *cgroups;
	struct wait_sums overflow;
};

void wait_sums_add(struct wait_sums *to, const struct wait_sums *sums);

void wait_rows_add(struct wait_rows *rows, const struct wait_total *total);
void wait_rows_add_cgroup(struct wait_rows *rows, const struct cgroup_record *record);
/* Names all rows, moves them to `profile`, and counts the stacks that were cut short. */
void wait_rows_move(struct wait_rows *rows, struct profile *profile, struct report *report);
void wait_rows_free(struct wait_rows *rows);
