#include "waits/rows.h"

#include "base/util.h"

/* The rows of one thread among which time may move. */
struct lot {
	struct {
		uint64_t cgroup;
		uint32_t tid, state, on_cpu, throttled;
	} key;
	struct wait_sums bare, weights; /* what is still to give, and to whom */
	struct wait_sums given;
	UT_hash_handle hh;
};

void wait_sums_add(struct wait_sums *to, const struct wait_sums *sums)
{
	to->count += sums->count;
	to->blocked_ns += sums->blocked_ns;
	to->runq_ns += sums->runq_ns;
	to->max_ns = MAX(to->max_ns, sums->max_ns);
}

static const struct link *intern_links(struct pool *pool, const struct chain *chain)
{
	struct link links[MAX_HOPS];

	for (size_t i = 0; i < chain->links; i++)
		links[i] = chain->hops[i].link;
	return intern_bytes(pool, links, chain->links * sizeof(*links));
}

void wait_rows_add(struct wait_rows *rows, const struct wait_total *total,
		   const struct chain *chain)
{
	struct raw_row wanted = { .who = { total->sleeper, total->waker } }, *row;

	if (chain && chain->links) {
		wanted.who.links = intern_links(&rows->links, chain);
		wanted.who.link_count = chain->links;
	}
	row = hash_find(rows->table, &wanted.who);
	if (!row) {
		row = xcalloc(1,
			      sizeof(*row) + (wanted.who.link_count + 1) * sizeof(*row->parts_ns));
		row->who = wanted.who;
		hash_add(rows->table, who, row);
	}
	wait_sums_add(&row->sums, &total->sums);
	for (size_t hop = 0; chain && hop <= chain->links; hop++)
		for (int part = 0; part < HOP_PARTS; part++)
			row->parts_ns[hop][part] += chain->hops[hop].parts_ns[part];
}

static bool is_bare(const struct sleeper *sleeper)
{
	return sleeper->kind == ROW_ON_CPU || sleeper->user_stack == STACK_SKIPPED;
}

/* NULL for a row that chance had no part in. */
static struct lot *lot_of(struct lot **lots, const struct sleeper *sleeper)
{
	struct lot wanted = {};
	struct lot *lot;

	if (sleeper->kind == ROW_WAIT && !sleeper->drawn)
		return NULL;
	wanted.key.cgroup = sleeper->cgroup;
	wanted.key.tid = sleeper->tid;
	wanted.key.state = sleeper->state;
	wanted.key.on_cpu = sleeper->kind != ROW_WAIT;
	wanted.key.throttled = sleeper->throttled;
	lot = hash_find(*lots, &wanted.key);
	if (!lot) {
		lot = xmemdup(&wanted, sizeof(wanted));
		hash_add(*lots, key, lot);
	}
	return lot;
}

/* The last taker gets all that is left, so nothing is lost to rounding. */
static void take_share(__u64 *amount, __u64 weight, __u64 *left, __u64 *weights_left, __u64 *given)
{
	uint64_t share = weight ? (unsigned __int128)*left * weight / *weights_left : 0;

	*left -= share;
	*weights_left -= weight;
	*given += share;
	*amount += share;
}

#define TAKE_SHARE(row, lot, member, weight) \
	take_share(&(row)->sums.member, weight, &(lot)->bare.member, &(lot)->weights.member, \
		   &(lot)->given.member)

/* A sample has no time of its own to weigh with. */
static struct wait_sums weights_of(const struct raw_row *row)
{
	if (row->who.sleeper.kind == ROW_SAMPLE)
		return (struct wait_sums){ .blocked_ns = row->sums.count };
	return row->sums;
}

static void give_up(__u64 *amount, __u64 *given)
{
	uint64_t part = MIN(*amount, *given);

	*amount -= part;
	*given -= part;
}

void wait_rows_weigh(struct wait_rows *rows)
{
	struct lot *lots = NULL, *lot;
	struct raw_row *row;

	for (row = rows->table; row; row = row->hh.next) {
		struct wait_sums weights = weights_of(row);

		lot = lot_of(&lots, &row->who.sleeper);
		if (lot)
			wait_sums_add(is_bare(&row->who.sleeper) ? &lot->bare : &lot->weights,
				      &weights);
	}
	for (row = rows->table; row; row = row->hh.next) {
		struct wait_sums weights = weights_of(row);

		lot = lot_of(&lots, &row->who.sleeper);
		if (!lot || is_bare(&row->who.sleeper))
			continue;
		TAKE_SHARE(row, lot, count, weights.count);
		TAKE_SHARE(row, lot, blocked_ns, weights.blocked_ns);
		TAKE_SHARE(row, lot, runq_ns, weights.runq_ns);
	}
	for (row = rows->table; row; row = row->hh.next) {
		lot = lot_of(&lots, &row->who.sleeper);
		if (!lot || !is_bare(&row->who.sleeper))
			continue;
		give_up(&row->sums.count, &lot->given.count);
		give_up(&row->sums.blocked_ns, &lot->given.blocked_ns);
		give_up(&row->sums.runq_ns, &lot->given.runq_ns);
	}
	hash_free(lots, free);
}

void wait_rows_clear(struct wait_rows *rows)
{
	hash_free(rows->table, free);
	pool_free(&rows->links);
	*rows = (struct wait_rows){};
}
