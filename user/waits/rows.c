#include "waits/rows.h"

#include "base/util.h"

/* The rows of one thread among which time may move. */
struct lot {
	struct {
		uint64_t cgroup, kernel_stack;
		uint32_t tid, state, on_cpu, throttled;
	} key;
	struct wait_sums bare, weights; /* what is still to give, and to whom */
	struct wait_sums given;
	bool has_drawn; /* without one, the rows that were not left to chance have to do */
	UT_hash_handle hh;
};

void wait_sums_add(struct wait_sums *to, const struct wait_sums *sums)
{
	to->count += sums->count;
	to->blocked_ns += sums->blocked_ns;
	to->runq_ns += sums->runq_ns;
	to->max_ns = MAX(to->max_ns, sums->max_ns);
}

void wait_rows_add(struct wait_rows *rows, const struct wait_total *total,
		   const struct waker *links, size_t link_count)
{
	struct raw_row wanted = { .who = { total->sleeper, total->waker, NULL, link_count } }, *row;

	if (link_count)
		wanted.who.links = intern_bytes(&rows->links, links, link_count * sizeof(*links));
	row = hash_find(rows->table, &wanted.who);
	if (!row) {
		row = xmemdup(&wanted, sizeof(wanted));
		hash_add(rows->table, who, row);
	}
	wait_sums_add(&row->sums, &total->sums);
}

static __u64 take_share(__u64 *left, __u64 weight, __u64 *weights_left)
{
	uint64_t share = weight ? portion(*left, weight, *weights_left) : 0;

	*left -= share;
	*weights_left -= weight;
	return share;
}

struct wait_sums raw_row_take_share(struct raw_row *row, struct wait_sums weights,
				    struct wait_sums *left, struct wait_sums *weights_left)
{
	const struct wait_sums share = {
		.count = take_share(&left->count, weights.count, &weights_left->count),
		.blocked_ns = take_share(&left->blocked_ns, weights.blocked_ns,
					 &weights_left->blocked_ns),
		.runq_ns = take_share(&left->runq_ns, weights.runq_ns, &weights_left->runq_ns),
	};

	wait_sums_add(&row->sums, &share);
	row->taken = row->taken ?: xnew(struct wait_sums);
	wait_sums_add(row->taken, &share);
	return share;
}

void raw_row_free(struct raw_row *row)
{
	free(row->taken);
	free(row);
}

static __u64 take_up_to(__u64 *from, __u64 wanted)
{
	__u64 taken = MIN(*from, wanted);

	*from -= taken;
	return taken;
}

void wait_rows_divide(struct wait_rows *rows, struct wait_rows *chained)
{
	for (const struct raw_row *row = chained->table; row; row = row->hh.next) {
		struct raw_row wanted = { .who = { row->who.sleeper, row->who.waker } };
		struct raw_row *whole = hash_find(rows->table, &wanted.who);
		struct wait_total part = { row->sums, row->who.sleeper, row->who.waker };

		if (!whole || !whole->sums.count)
			continue;
		/* What is left must have a wait to belong to. */
		if (part.sums.count >= whole->sums.count)
			part.sums = whole->sums;
		part.sums.count = take_up_to(&whole->sums.count, part.sums.count);
		part.sums.blocked_ns = take_up_to(&whole->sums.blocked_ns, part.sums.blocked_ns);
		part.sums.runq_ns = take_up_to(&whole->sums.runq_ns, part.sums.runq_ns);
		part.sums.max_ns = MIN(part.sums.max_ns, part.sums.blocked_ns + part.sums.runq_ns);
		whole->sums.max_ns =
			MIN(whole->sums.max_ns, whole->sums.blocked_ns + whole->sums.runq_ns);
		wait_rows_add(rows, &part, row->who.links, row->who.link_count);
	}
	wait_rows_clear(chained);
}

static bool is_bare(const struct sleeper *sleeper)
{
	return sleeper->kind == ROW_ON_CPU || sleeper->user_stack == STACK_SKIPPED;
}

static struct lot *lot_of(struct lot **lots, const struct sleeper *sleeper)
{
	struct lot wanted = {};
	struct lot *lot;

	wanted.key.cgroup = sleeper->cgroup;
	wanted.key.kernel_stack = sleeper->kind == ROW_WAIT ? sleeper->kernel_stack : 0;
	wanted.key.tid = sleeper->tid;
	wanted.key.state = sleeper->state;
	wanted.key.on_cpu = sleeper->kind != ROW_WAIT;
	wanted.key.throttled = sleeper->throttled;
	lot = hash_find(*lots, &wanted.key);
	if (!lot && is_bare(sleeper)) {
		lot = xmemdup(&wanted, sizeof(wanted));
		hash_add(*lots, key, lot);
	}
	return lot;
}

/* The lot that the row takes time from, or NULL. */
static struct lot *source_of(struct lot **lots, const struct sleeper *sleeper)
{
	struct lot *lot = is_bare(sleeper) ? NULL : lot_of(lots, sleeper);

	return lot && sleeper->drawn == lot->has_drawn ? lot : NULL;
}

/* A sample has no time of its own to weigh with. */
static struct wait_sums weights_of(const struct raw_row *row)
{
	if (row->who.sleeper.kind == ROW_SAMPLE)
		return (struct wait_sums){ .blocked_ns = row->sums.count };
	return row->sums;
}

static void give_up(__u64 *amount, __u64 *given)
{
	*given -= take_up_to(amount, *given);
}

void wait_rows_weigh(struct wait_rows *rows)
{
	struct lot *lots = NULL, *lot;
	struct raw_row *row;

	for (row = rows->table; row; row = row->hh.next)
		if (is_bare(&row->who.sleeper))
			wait_sums_add(&lot_of(&lots, &row->who.sleeper)->bare, &row->sums);
	for (row = rows->table; row && lots; row = row->hh.next)
		if (row->who.sleeper.drawn && !is_bare(&row->who.sleeper) &&
		    (lot = lot_of(&lots, &row->who.sleeper)))
			lot->has_drawn = true;
	for (row = rows->table; row && lots; row = row->hh.next) {
		struct wait_sums weights = weights_of(row);

		if ((lot = source_of(&lots, &row->who.sleeper)))
			wait_sums_add(&lot->weights, &weights);
	}
	for (row = rows->table; row && lots; row = row->hh.next) {
		struct wait_sums share;

		if (!(lot = source_of(&lots, &row->who.sleeper)))
			continue;
		share = raw_row_take_share(row, weights_of(row), &lot->bare, &lot->weights);
		wait_sums_add(&lot->given, &share);
	}
	for (row = rows->table; row; row = row->hh.next) {
		if (!is_bare(&row->who.sleeper))
			continue;
		lot = lot_of(&lots, &row->who.sleeper);
		give_up(&row->sums.count, &lot->given.count);
		give_up(&row->sums.blocked_ns, &lot->given.blocked_ns);
		give_up(&row->sums.runq_ns, &lot->given.runq_ns);
	}
	hash_free(lots, free);
}

void wait_rows_clear(struct wait_rows *rows)
{
	hash_free(rows->table, raw_row_free);
	pool_free(&rows->links);
	*rows = (struct wait_rows){};
}
