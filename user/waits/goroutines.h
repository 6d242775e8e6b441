/* Looks at the goroutines of Go targets now and then, and sums the time of those that are parked.
 */
#pragma once

#include <bpf/libbpf.h>

#include "model/causes.h"
#include "stacks/runtimes/go/go.h"
#include "waits/names.h"

struct goroutines {
	struct wait_namer *namer;
	struct bpf_program *lister; /* NULL if none are to be looked at */
	uint64_t per_second; /* how many, in all processes together */
	bool owes_notice; /* that they are missing, should a Go program be met without a lister */

	VEC(struct watched_program {
		struct sampled_process found;
		uint64_t next;
	})
	programs;
	struct parked *table;
	struct pool pool;
	uint64_t listed_ns, looked_ns, due_ns;
	uint32_t runtimes_listed;
	uint64_t not_found;
};

/* Call it often. */
int goroutines_poll(struct goroutines *self);
/* Each adds what has been summed, as rows that are marked as sampled. */
void goroutines_to_profile(struct goroutines *self, struct profile *profile);
void goroutines_to_causes(struct goroutines *self, struct causes *causes,
			  const struct report *report);
/* Adds the losses to the report, and sums afresh. */
void goroutines_restart(struct goroutines *self, struct report *report);
void goroutines_free(struct goroutines *self);
