/* What the waits object can lose, in the user's words. */
#pragma once

#include "abi/waits.h"
#include "model/report.h"

/* Indexed as the BPF side numbers them. */
extern const struct loss_kind wait_losses[WAIT_LOSSES];
extern const struct loss_kind objects_summed;

/* The waits whose stacks were cut short, by the reason. An empty one is all zeroes. */
struct cut_stacks {
	uint64_t count[WALK_ENDS], ns[WALK_ENDS];
};

void cut_stacks_add(struct cut_stacks *cut, enum walk_end end, const struct wait_sums *sums);
/* Empties `cut`. With `whole_ns`, each loss is weighed against that. */
void cut_stacks_report(struct cut_stacks *cut, uint64_t whole_ns, struct report *report);
