/* How many stalls each place has had, and how long they were. */
#pragma once

#include "model/stall.h"

/* Further places are summed in one. */
#define MOST_STALL_PLACES 1000

/* Where threads of one role stalled: in a wait, or away from a home. */
struct stall_place {
	uint64_t key;
	enum stall_kind kind;
	enum wait_kind wait_kind;
	const char *comm, *function; /* the latter may be NULL */
	const struct stack *user;
};

struct length_count {
	uint64_t ns, count;
};

struct place_stalls {
	struct stall_place place;
	uint64_t count, total_ns, max_ns;
	/* The lengths in order. Those within 1/64 of each other count as the longest of them. */
	VEC(struct length_count) lengths;
	UT_hash_handle hh;
};

/* An empty one is all zeroes. */
struct stall_tally {
	struct place_stalls *places;
	struct pool pool;
	uint64_t count;
};

void stall_tally_add(struct stall_tally *tally, const struct stall_place *place, uint64_t ns);
/* Puts the place with the most time first. */
void stall_tally_sort(struct stall_tally *tally);
void stall_tally_clear(struct stall_tally *tally);
/* By the nearest rank. */
uint64_t place_percentile(const struct place_stalls *place, unsigned int percent);
