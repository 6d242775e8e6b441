/*
 * For offwake --chain, which keeps each wait whole: finds the one chain of wakers that accounts for
 * most of it. A waker's own waker follows if the waker's waits cover half of the blocked time.
 */
#pragma once

#include "stacks/copies.h"
#include "waits/reach.h"
#include "waits/rows.h"

#define MAX_CHAIN 6

struct chains {
	struct copies *copies;
	struct reach reach;
	size_t most; /* wakers, with the direct one */
	uint64_t start; /* of the trace; set by the caller when that begins */
	struct chain_thread *threads;
	size_t exits; /* since threads were last forgotten */
	struct wait_rows found; /* the waits that have a chain */
};

struct chains chains_new(struct copies *copies, struct reach reach, size_t most);
void chains_free(struct chains *chains);

/* An entry_handler, whose context is the chains. */
void chains_receive(void *context, const struct journal_entry *entry);
/* Keeps the stacks that a chain may yet include. */
void chains_keep(const struct chains *chains, struct stack_store *store);
