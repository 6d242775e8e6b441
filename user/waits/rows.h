/* Waits as the kernel describes them, summed until a report turns them into a profile. */
#pragma once

#include "abi/waits.h"
#include "base/hash.h"
#include "base/intern.h"

struct raw_row {
	struct {
		struct sleeper sleeper;
		struct waker waker;
		const struct waker *links; /* who woke the waker, and so on; interned */
		size_t link_count;
	} who;
	struct wait_sums sums;
	struct wait_sums *taken; /* the part of those that is estimated; NULL if none is */
	UT_hash_handle hh;
};

/* An empty one is all zeroes. */
struct wait_rows {
	struct raw_row *table;
	struct pool links;
	struct wait_sums overflow, overflow_on_cpu;
};

void wait_sums_add(struct wait_sums *to, const struct wait_sums *sums);

/*
 * Moves to the row the part of `left` that its weights are of `weights_left`, and returns that.
 * Both shrink, so the last row gets all that is left, and nothing is lost to rounding.
 */
struct wait_sums raw_row_take_share(struct raw_row *row, struct wait_sums weights,
				    struct wait_sums *left, struct wait_sums *weights_left);

void raw_row_free(struct raw_row *row);

void wait_rows_add(struct wait_rows *rows, const struct wait_total *total,
		   const struct waker *links, size_t link_count);

/* Moves time from the rows to their like in `chained`, as far as they have it. Empties `chained`.
 */
void wait_rows_divide(struct wait_rows *rows, struct wait_rows *chained);

/*
 * Gives each thread's time without stacks to those of its rows that have some, in proportion: that
 * of skipped waits to the others with their kernel stack that were drawn, and that on the CPU to
 * the samples. No total changes.
 */
void wait_rows_weigh(struct wait_rows *rows);

/*
 * Before that: gives each thread's time in pauses, which has no kernel stack either, to its other
 * rows. The two lengths are the means, of the pauses and of the time between them. In unseen.c.
 */
void wait_rows_fill_pauses(struct wait_rows *rows, uint64_t pause_ns, uint64_t watch_ns);

void wait_rows_clear(struct wait_rows *rows);
