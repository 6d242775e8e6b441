/* What the targets' waits have been put down to since the last report. */
#pragma once

#include "waits/causes/parts.h"

struct ledger {
	struct cast *cast;
	enum ledger_id id;
	struct hangs *hangs; /* knows the roots that have a number; may be NULL */
	struct ledger_row *rows;
	struct detail *details;
	struct account *accounts;
	size_t condense_at; /* rows */
	uint64_t overflow_ns; /* summed in the kernel without a place */
	int64_t carried_ns; /* not above 0: what the journal had before the sums did */
	bool hist; /* set by the caller: rows get the spread of what each wait gave them */
	/*
	 * Set by the caller: each process has rows of its own. The sums then only count the
	 * threads, as they cut waits at each report, which the journal has whole.
	 */
	bool by_process;
	bool has_gaps; /* set by the caller once the journal has dropped entries */
	uint64_t estimated_ns;
};

/* A wait, or a piece of one. */
struct charge {
	struct site *site;
	struct actor *actor;
	uint64_t serial; /* the same for all pieces of one wait */
	uint64_t since; /* when it began, if it has not ended and that is known; else 0 */
	uint32_t behind;
};

/* It changes the parts. */
void ledger_charge(struct ledger *ledger, const struct charge *charge, part_list *parts);
/* Books a wait that goes on, and that a later report will count. `root` says why it is not
 * explained. */
void ledger_announce(struct ledger *ledger, const struct charge *charge, struct site *root,
		     uint32_t tid, uint64_t ns);

/*
 * The kernel's sums say how much each site waited, and the journal what for. What the sums have
 * beyond what the journal has had is reported as lost.
 */
void ledger_add_summed(struct ledger *ledger, struct site *site, struct actor *actor, uint32_t tid,
		       const struct cause_times *times);
void ledger_add_journalled(struct ledger *ledger, struct site *site, uint64_t ns);
/* For waits that the sums have, and that were drawn to get no entry in the journal. */
void ledger_add_unsampled(struct ledger *ledger, struct site *site, struct actor *actor,
			  const struct cause_times *times);

/* If rows are many, shortens the chains of the slight ones. Their roots stay as they are. */
void ledger_condense(struct ledger *ledger);

/* Moves all into `causes`. With `hops`, longer trails end after so many, unexplained. */
void ledger_close(struct ledger *ledger, struct causes *causes, size_t hops);
void ledger_mark(const struct ledger *ledger);
/* Leaves it empty, and fit for further use. */
void ledger_free(struct ledger *ledger);
