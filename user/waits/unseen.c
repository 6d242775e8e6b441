/*
 * Where a thread waited during the pauses is estimated from where it did between them.
 *
 * A wait that lies across the edge of a pause is counted for what it is, so long waits are seen
 * more often than short ones. A row's weight undoes that: it is its time, multiplied by how much
 * time in waits of its length goes unseen for each nanosecond that is seen.
 */
#include <math.h>

#include "base/util.h"
#include "base/vec.h"
#include "waits/rows.h"

/* Steps of this size fall evenly on all parts of a circle. */
#define GOLDEN_STEP 0.6180339887498949

struct witness_row {
	struct raw_row *row;
	struct wait_sums weights;
};

/* The rows that speak for one thread, or for all threads of one name in a cgroup. */
struct panel {
	struct panel_key {
		uint64_t cgroup, tid;
		char comm[COMM_SIZE];
	} key;
	VEC(struct witness_row) rows;
	struct wait_sums weights;
	double turn; /* from 0 to 1 */
	UT_hash_handle hh;
};

static bool is_unseen(const struct raw_row *row)
{
	return row->who.sleeper.kernel_stack == STACK_SKIPPED;
}

static struct panel *panel_of(struct panel **panels, const struct sleeper *sleeper, bool by_name,
			      bool add)
{
	struct panel wanted = { .key = { sleeper->cgroup, by_name ? 0 : sleeper->tid } }, *panel;

	memcpy(wanted.key.comm, sleeper->comm, COMM_SIZE);
	panel = hash_find(*panels, &wanted.key);
	if (!panel && add) {
		panel = xmemdup(&wanted, sizeof(wanted));
		hash_add(*panels, key, panel);
	}
	return panel;
}

static void seat(struct panel *panel, struct raw_row *row, uint64_t pause_ns, uint64_t watch_ns)
{
	const struct wait_sums *sums = &row->sums;
	/* By about the part of a wait that is seen, each watch reaches back into the pause. */
	uint64_t reach = MAX((sums->blocked_ns + sums->runq_ns) / MAX(sums->count, 1), 1);
	double factor = (double)(pause_ns - MIN(reach, pause_ns)) / (double)(watch_ns + reach);
	const struct witness_row witness = {
		row,
		{ (__u64)ceil((double)sums->count * factor),
		  (__u64)ceil((double)sums->blocked_ns * factor),
		  (__u64)ceil((double)sums->runq_ns * factor), 0 },
	};

	if (!panel)
		return;
	vec_push(&panel->rows, witness);
	wait_sums_add(&panel->weights, &witness.weights);
}

static void divide(struct raw_row *unseen, const struct panel *panel)
{
	struct wait_sums left = panel->weights;

	vec_each(witness, &panel->rows)
		raw_row_take_share(witness->row, witness->weights, &unseen->sums, &left);
}

/*
 * The time stays the thread's own, but takes the kernel stack, and so the kind, of a namesake's
 * wait. Over many short lives, each kind then gets its share.
 */
static void draw_kind(struct wait_rows *rows, struct raw_row *unseen, struct panel *panel)
{
	struct wait_total total = { unseen->sums, unseen->who.sleeper, unseen->who.waker };
	uint64_t at;

	panel->turn = fmod(panel->turn + GOLDEN_STEP, 1);
	at = (uint64_t)(panel->turn * (double)panel->weights.blocked_ns);
	vec_each(witness, &panel->rows) {
		if (at >= witness->weights.blocked_ns) {
			at -= witness->weights.blocked_ns;
			continue;
		}
		total.sleeper.kernel_stack = witness->row->who.sleeper.kernel_stack;
		total.sleeper.state = witness->row->who.sleeper.state;
		unseen->sums = (struct wait_sums){};
		return wait_rows_add(rows, &total, NULL, 0);
	}
}

static void panel_free(struct panel *panel)
{
	vec_free(&panel->rows);
	free(panel);
}

void wait_rows_fill_pauses(struct wait_rows *rows, uint64_t pause_ns, uint64_t watch_ns)
{
	struct panel *panels = NULL;
	struct raw_row *row;

	for (row = rows->table; row; row = row->hh.next)
		for (int by_name = 0; by_name < 2 && is_unseen(row); by_name++)
			panel_of(&panels, &row->who.sleeper, by_name, true);
	for (row = rows->table; row && panels; row = row->hh.next)
		for (int by_name = 0; by_name < 2 && !is_unseen(row); by_name++)
			if (row->who.sleeper.kind == ROW_WAIT)
				seat(panel_of(&panels, &row->who.sleeper, by_name, false), row,
				     pause_ns, watch_ns);
	for (row = rows->table; row && panels; row = row->hh.next) {
		if (!is_unseen(row))
			continue;
		divide(row, panel_of(&panels, &row->who.sleeper, false, false));
		if (row->sums.blocked_ns)
			draw_kind(rows, row, panel_of(&panels, &row->who.sleeper, true, false));
	}
	hash_free(panels, panel_free);
}
