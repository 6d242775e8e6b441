/* Explains each stall that is found and hands it to the output, as far as a storm leaves time. */
#pragma once

#include "model/stall_tally.h"
#include "out/stall_log.h"
#include "waits/hangs/hangs.h"
#include "waits/stalls/finder.h"

struct stall_teller {
	struct stall_finder finder;
	struct hangs *hangs;
	struct stall_log *log;
	struct stall_tally tally;
	bool tells_idle;
	uint64_t spent_to; /* the time up to which the allowance of stalls has been used */
	uint64_t not_told; /* since the last report */
	uint64_t blamed_at;
	uint64_t
		surveyed_at; /* the look at threads for which `hangs` has been brought up to date */
	bool last; /* the trace is over, so a stall that goes on is counted as it is */
	int error; /* that has been told */
};

/* It borrows all three pointers. The caller frees it with stall_teller_free(), which takes NULL. */
struct stall_teller *stall_teller_new(struct past *past, struct hangs *hangs, struct stall_log *log,
				      uint64_t min_ns, bool tells_idle);
void stall_teller_free(struct stall_teller *self);

/* For a wait that has ended, and that the past has had. */
void stall_teller_wait(struct stall_teller *self, const struct visit *visit);
/* Adds the summary of all since the last report, which may borrow from the teller until the next.
 */
void stall_teller_report(struct stall_teller *self, struct report *report);
/* Adds only the losses, and counts afresh. */
void stall_teller_restart(struct stall_teller *self, struct report *report);
