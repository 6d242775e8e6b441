/* What a ledger is made of. Only ledger.c and ledger_rows.c need to know. */
#pragma once

#include "waits/causes/ledger.h"

#define RECENT_ROWS 16

/* A sample's function with its votes, or a rival with its time. */
struct detail {
	struct detail_key {
		struct ledger_row *row;
		struct site *site;
	} key;
	uint64_t amount;
	struct detail *next; /* of its row's */
	UT_hash_handle hh;
};

struct ledger_row {
	struct row_key {
		struct site *site;
		struct trail *trail;
		uint64_t pid; /* 0 unless the ledger keeps processes apart */
	} key;
	struct cause_times times;
	uint64_t serial, serial_ns; /* the wait that was last booked here, and its time so far */
	struct spread *spread; /* of the waits before that one */
	double behind_ns; /* the sum of each wait's time multiplied by the others served first */
	struct witnesses sleeper, hops;
	struct detail *details, *recent_detail;
	uint64_t votes;
	UT_hash_handle hh;
};

struct waiter {
	uint32_t tid;
	uint64_t ns;
	UT_hash_handle hh;
};

struct account {
	struct site *site;
	struct witnesses
		who; /* waited there, by the sums; nobody if only the journal has the site */
	int64_t owed_ns, owed_waits; /* summed, less journalled */
	uint64_t max_ns;
	struct waiter *waiters;
	size_t threads; /* counted from those, when the report is made */
	struct ledger_row *recent[RECENT_ROWS];
	struct account *next;
};

/* Adds the row to `causes`. So many `threads` waited at its site; `most_hops` may be 0 for all. */
void ledger_row_tell(const struct ledger *ledger, const struct ledger_row *row, size_t threads,
		     size_t most_hops, struct causes *causes);
