#include "waits/causes/ledger.h"

#include "base/util.h"
#include "waits/causes/ledger_rows.h"
#include "waits/causes/object_sites.h"

/* Past so many rows, those with less than one part in MANY_ROWS / 4 of the time lose hops. */
#define MANY_ROWS 8192

static unsigned int hash_pointers(const void *a, const void *b)
{
	return mix(mix(0, (uintptr_t)a), (uintptr_t)b);
}

static struct account *account_of(struct ledger *ledger, struct site *site)
{
	struct account **account = &site->accounts[ledger->id];

	if (!*account) {
		*account = xnew(struct account);
		(*account)->site = site;
		(*account)->next = ledger->accounts;
		ledger->accounts = *account;
	}
	return *account;
}

static uint32_t process_of(const struct ledger *ledger, const struct charge *charge)
{
	return ledger->by_process ? charge->actor->key.pid : 0;
}

static struct ledger_row *find_row(struct ledger *ledger, const struct charge *charge,
				   const struct part *part)
{
	const struct witnesses sleeper = { .actors = { charge->actor }, .lead_ns = part->ns };
	struct row_key key = { charge->site, part->trail, process_of(ledger, charge) };
	unsigned int hash = hash_pointers(key.site, key.trail) + key.pid;
	struct ledger_row *row;

	HASH_FIND_BYHASHVALUE(hh, ledger->rows, &key, sizeof(key), hash, row);
	if (row) {
		witnesses_add(&row->sleeper, &sleeper, 1);
		witnesses_add(&row->hops, &part->who, part->trail->hops);
		return row;
	}
	row = xnew(struct ledger_row);
	*row = (struct ledger_row){ .key = key, .sleeper = sleeper, .hops = part->who };
	HASH_ADD_BYHASHVALUE(hh, ledger->rows, key, sizeof(key), hash, row);
	return row;
}

/* Also counts the part's witnesses. */
static inline struct ledger_row *row_of(struct ledger *ledger, const struct charge *charge,
					const struct part *part)
{
	struct ledger_row **recent =
		&account_of(ledger, charge->site)
			 ->recent[mix(0, (uintptr_t)part->trail) % RECENT_ROWS];
	struct ledger_row *row = *recent;

	if (!row || row->key.trail != part->trail || row->key.pid != process_of(ledger, charge))
		return *recent = find_row(ledger, charge, part);
	if (row->sleeper.actors[0] == charge->actor)
		row->sleeper.lead_ns += part->ns;
	else
		witnesses_mix(
			&row->sleeper,
			&(struct witnesses){ .actors = { charge->actor }, .lead_ns = part->ns }, 1);
	witnesses_add(&row->hops, &part->who, part->trail->hops);
	return row;
}

static void add_detail(struct ledger *ledger, struct ledger_row *row, struct site *site,
		       uint64_t amount)
{
	const struct detail_key key = { row, site };
	struct detail *detail = row->recent_detail;
	unsigned int hash;

	if (!detail || detail->key.site != site) {
		hash = hash_pointers(row, site);
		HASH_FIND_BYHASHVALUE(hh, ledger->details, &key, sizeof(key), hash, detail);
		if (!detail) {
			detail = xnew(struct detail);
			*detail = (struct detail){ .key = key, .next = row->details };
			row->details = detail;
			HASH_ADD_BYHASHVALUE(hh, ledger->details, key, sizeof(key), hash, detail);
		}
	}
	row->recent_detail = detail;
	detail->amount += amount;
}

static void note_since(struct cause_times *times, uint64_t since)
{
	if (since && (!times->since_ns || since < times->since_ns))
		times->since_ns = since;
}

static void finish_wait(const struct ledger *ledger, struct ledger_row *row)
{
	if (ledger->hist && row->serial_ns)
		spread_count(&row->spread, row->serial_ns, 1);
	row->serial_ns = 0;
}

static void row_free(struct ledger_row *row)
{
	free(row->spread);
	free(row);
}

void ledger_charge(struct ledger *ledger, const struct charge *charge, part_list *parts)
{
	vec_each(part, parts) {
		struct ledger_row *row;

		part_fold(part, charge->site);
		row = row_of(ledger, charge, part);
		if (part->detail)
			add_detail(ledger, row, part->detail, part->ns + part->votes);
		row->votes += part->votes;
		if (!part->ns)
			continue;
		if (row->serial != charge->serial) {
			finish_wait(ledger, row);
			row->serial = charge->serial;
			row->times.count++;
		}
		row->serial_ns += part->ns;
		row->times.ns += part->ns;
		row->times.max_ns = MAX(row->times.max_ns, row->serial_ns);
		row->behind_ns += (double)part->ns * charge->behind;
		note_since(&row->times, charge->since);
	}
}

static void move_row(struct ledger *ledger, struct ledger_row *from, struct site *site,
		     const struct part *to)
{
	const struct charge charge = { .site = site, .actor = from->sleeper.actors[0] };
	struct ledger_row *row = row_of(ledger, &charge, to);

	witnesses_add(&row->sleeper, &from->sleeper, 1);
	cause_times_add(&row->times, &from->times);
	finish_wait(ledger, from);
	spread_add(&row->spread, from->spread);
	row->behind_ns += from->behind_ns;
	row->votes += from->votes;
	while (from->details) {
		struct detail *detail = from->details;

		add_detail(ledger, row, detail->key.site, detail->amount);
		from->details = detail->next;
		HASH_DEL(ledger->details, detail);
		free(detail);
	}
	memset(account_of(ledger, from->key.site)->recent, 0, sizeof(ledger->accounts->recent));
	HASH_DEL(ledger->rows, from);
	row_free(from);
}

static void shorten_slight(struct ledger *ledger, bool keep_first)
{
	struct ledger_row *row, *next;
	uint64_t all_ns = 0;

	for (row = ledger->rows; row; row = row->hh.next)
		all_ns += row->times.ns;
	for (row = ledger->rows; row; row = next) {
		struct part part = { .trail = row->key.trail, .who = row->hops };

		next = row->hh.next;
		if (row->times.ns < all_ns / (MANY_ROWS / 4))
			part_shorten(ledger->cast, &part, keep_first);
		if (part.trail != row->key.trail)
			move_row(ledger, row, row->key.site, &part);
	}
}

static void sum_slight_objects(struct ledger *ledger)
{
	struct object_ranks ranks = {};
	struct ledger_row *row, *next;

	for (row = ledger->rows; row; row = row->hh.next)
		rank_objects(&ranks, row->key.site, row->key.trail,
			     row->times.ns + row->times.ongoing_ns);
	object_ranks_close(&ranks);
	for (row = ledger->rows; row && ranks.table; row = next) {
		struct site *site = site_unless_slight(ledger->cast, &ranks, row->key.site);
		struct part part = { .trail = trail_unless_slight(ledger->cast, &ranks,
								  row->key.trail),
				     .who = row->hops };

		next = row->hh.next;
		if (site != row->key.site || part.trail != row->key.trail)
			move_row(ledger, row, site, &part);
	}
	object_ranks_free(&ranks);
}

void ledger_condense(struct ledger *ledger)
{
	if (HASH_COUNT(ledger->rows) < MAX(ledger->condense_at, MANY_ROWS))
		return;
	sum_slight_objects(ledger);
	if (HASH_COUNT(ledger->rows) > MANY_ROWS / 2)
		shorten_slight(ledger, true);
	if (HASH_COUNT(ledger->rows) > MANY_ROWS)
		shorten_slight(ledger, false);
	ledger->condense_at = 2 * (size_t)HASH_COUNT(ledger->rows);
}

static void add_waiter(struct account *account, uint32_t tid, uint64_t ns)
{
	struct waiter *waiter = hash_find(account->waiters, &tid);

	if (!waiter) {
		waiter = xnew(struct waiter);
		waiter->tid = tid;
		hash_add(account->waiters, tid, waiter);
	}
	waiter->ns += ns;
}

static struct ledger_row *row_at_root(struct ledger *ledger, const struct charge *charge,
				      struct site *root, uint64_t ns)
{
	struct part part = { .trail = cast_trail(ledger->cast, root, NULL, false), .ns = ns };

	return row_of(ledger, charge, &part);
}

void ledger_announce(struct ledger *ledger, const struct charge *charge, struct site *root,
		     uint32_t tid, uint64_t ns)
{
	struct ledger_row *row = row_at_root(ledger, charge, root, ns);

	row->times.ongoing_ns += ns;
	row->times.count++;
	note_since(&row->times, charge->since);
	add_waiter(account_of(ledger, charge->site->plain), tid, ns);
}

void ledger_add_summed(struct ledger *ledger, struct site *site, struct actor *actor, uint32_t tid,
		       const struct cause_times *times)
{
	const struct witnesses who = { .actors = { actor }, .lead_ns = times->ns };
	struct account *account = account_of(ledger, site);

	if (account->who.actors[0])
		witnesses_add(&account->who, &who, 1);
	else
		account->who = who;
	account->owed_ns += (int64_t)times->ns;
	account->owed_waits += (int64_t)times->count;
	account->max_ns = MAX(account->max_ns, times->max_ns);
	add_waiter(account, tid, times->ns);
}

void ledger_add_journalled(struct ledger *ledger, struct site *site, uint64_t ns)
{
	struct account *account = account_of(ledger, site);

	account->owed_ns -= (int64_t)ns;
	account->owed_waits--;
}

/* A wait for a CPU is still known to be one, and only who had the CPU is lost. */
static struct site *root_of_lost(struct cast *cast, const struct site *site)
{
	if (site->stance == STANCE_LIMITED)
		return cast_root(cast, WAKER_PREEMPTED, CAUSE_CPU_LIMIT, NULL);
	return cast->roots[site->stance == STANCE_QUEUED ? ROOT_QUEUE : ROOT_LOST];
}

void ledger_add_unsampled(struct ledger *ledger, struct site *site, struct actor *actor,
			  const struct cause_times *times)
{
	struct site *root = site->stance == STANCE_BLOCKED ?
				    cast_root(ledger->cast, WAKER_NONE, CAUSE_NOT_SAMPLED, NULL) :
				    root_of_lost(ledger->cast, site);
	const struct charge charge = { .site = site, .actor = actor };

	cause_times_add(&row_at_root(ledger, &charge, root, times->ns)->times, times);
}

static void add_lost(struct ledger *ledger, const struct account *account, uint64_t ns)
{
	const struct charge charge = { .site = account->site, .actor = account->who.actors[0] };
	struct ledger_row *row =
		row_at_root(ledger, &charge, root_of_lost(ledger->cast, account->site), ns);

	witnesses_add(&row->sleeper, &account->who, 1);
	row->times.ns += ns;
	row->times.count += MAX(account->owed_waits, 1);
	row->times.max_ns = MAX(row->times.max_ns, MIN(account->max_ns, ns));
}

/*
 * Only what is owed over all sites is lost. For the journal is read after the sums, and so is ahead
 * of them; and the sums may know a wait by no site, or by one that has been renamed since.
 */
static void balance(struct ledger *ledger)
{
	int64_t lost_ns = ledger->carried_ns + (int64_t)ledger->overflow_ns;
	uint64_t claimed_ns = ledger->overflow_ns;
	struct cast *cast = ledger->cast;
	struct account *account;
	struct actor *nobody;

	for (account = ledger->accounts; account; account = account->next) {
		lost_ns += account->owed_ns;
		claimed_ns += MAX(account->owed_ns, 0);
	}
	ledger->carried_ns = MIN(lost_ns, 0);
	/* With nothing dropped, this is only the moment that the hooks took to see the end. */
	if (!ledger->has_gaps && !ledger->overflow_ns)
		lost_ns = 0;
	ledger->overflow_ns = 0;
	for (account = ledger->accounts; account && lost_ns > 0; account = account->next) {
		int64_t ns;

		if (account->owed_ns <= 0)
			continue;
		ns = (int64_t)portion(lost_ns, account->owed_ns, claimed_ns);
		add_lost(ledger, account, ns);
		lost_ns -= ns;
		claimed_ns -= account->owed_ns;
	}
	if (lost_ns <= 0)
		return;
	nobody = cast_actor(cast, &(struct actor_key){ .comm = "[overflow]" });
	add_lost(ledger,
		 &(struct account){ .site = actor_site(cast, nobody, STANCE_BLOCKED),
				    .who.actors = { nobody } },
		 lost_ns);
}

/* A new thread bears its creator's name for a moment, and is not counted for that. */
static size_t count_waiters(const struct account *account)
{
	const struct waiter *waiter;
	uint64_t longest_ns = 0;
	size_t count = 0;

	for (waiter = account->waiters; waiter; waiter = waiter->hh.next)
		longest_ns = MAX(longest_ns, waiter->ns);
	for (waiter = account->waiters; waiter; waiter = waiter->hh.next)
		count += waiter->ns >= longest_ns / 10;
	return MAX(count, 1);
}

void ledger_close(struct ledger *ledger, struct causes *causes, size_t hops)
{
	struct account *account;

	sum_slight_objects(ledger);
	ledger_condense(ledger);
	ledger->condense_at = 0;
	if (!ledger->by_process)
		balance(ledger);
	for (account = ledger->accounts; account; account = account->next)
		account->threads = count_waiters(account);
	for (struct ledger_row *row = ledger->rows; row; row = row->hh.next) {
		finish_wait(ledger, row);
		ledger_row_tell(ledger, row, account_of(ledger, row->key.site->plain)->threads,
				hops, causes);
	}
	causes->estimated_ns += ledger->estimated_ns;
	ledger->estimated_ns = 0;
	ledger_free(ledger);
}

void ledger_mark(const struct ledger *ledger)
{
	for (const struct ledger_row *row = ledger->rows; row; row = row->hh.next) {
		site_mark(row->key.site);
		trail_mark(row->key.trail);
		witnesses_mark(&row->sleeper, 1);
		witnesses_mark(&row->hops, row->key.trail->hops);
		for (const struct detail *detail = row->details; detail; detail = detail->next)
			site_mark(detail->key.site);
	}
	for (const struct account *account = ledger->accounts; account; account = account->next) {
		site_mark(account->site);
		witnesses_mark(&account->who, 1);
	}
}

void ledger_free(struct ledger *ledger)
{
	hash_free(ledger->rows, row_free);
	hash_free(ledger->details, free);
	while (ledger->accounts) {
		struct account *account = ledger->accounts;

		ledger->accounts = account->next;
		account->site->accounts[ledger->id] = NULL;
		hash_free(account->waiters, free);
		free(account);
	}
}
