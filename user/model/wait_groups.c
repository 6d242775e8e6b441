#include "model/wait_groups.h"

#include "base/numbering.h"
#include "base/util.h"

typedef VEC(uint64_t) thread_ids; /* the pid above the tid */

struct group_key {
	struct wait_identity who;
	uint64_t state;
};

struct gathering {
	struct group_key without_ids;
	struct wait_group group;
	thread_ids sleepers, wakers;
	UT_hash_handle hh;
};

static uint64_t id_of(const struct party *party)
{
	return (uint64_t)party->pid << 32 | party->tid;
}

static const struct hop *chain_without_ids(struct pool *pool, const struct hop *chain)
{
	struct hop hop;

	if (!chain)
		return NULL;
	hop = *chain;
	hop.waker.pid = hop.waker.tid = 0;
	hop.next = chain_without_ids(pool, chain->next);
	return intern_bytes(pool, &hop, sizeof(hop));
}

static void gather(struct gathering **table, struct pool *pool, const struct slice *slice)
{
	const struct wait_row *row = slice->row;
	struct group_key key = { row->who, slice->state };
	struct gathering *gathering;

	key.who.sleeper.pid = key.who.sleeper.tid = key.who.waker.pid = key.who.waker.tid = 0;
	key.who.chain = chain_without_ids(pool, row->who.chain);
	key.who.object = object_intern_bare(pool, row->who.object);
	gathering = hash_find(*table, &key);
	if (!gathering) {
		gathering = xnew(struct gathering);
		gathering->without_ids = key;
		gathering->group.who = row->who;
		gathering->group.state = slice->state;
		hash_add(*table, without_ids, gathering);
	}
	gathering->group.holders_differ |= row->who.object != gathering->group.who.object;
	gathering->group.ns += slice->ns;
	gathering->group.chains_differ |= row->who.chain != gathering->group.who.chain;
	wait_times_add(&gathering->group.times, &row->times);
	spread_add(&gathering->group.spread, row->spread);
	vec_push(&gathering->sleepers, id_of(&row->who.sleeper));
	vec_push(&gathering->wakers, id_of(&row->who.waker));
}

static int ascending(const void *a, const void *b)
{
	return compare(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Frees the list. */
static struct crowd count_crowd(thread_ids *ids)
{
	struct crowd crowd = { 1, 1 };

	vec_sort(ids, ascending);
	for (size_t i = 1; i < ids->len; i++) {
		crowd.threads += ids->at[i] != ids->at[i - 1];
		crowd.processes += ids->at[i] >> 32 != ids->at[i - 1] >> 32;
	}
	vec_free(ids);
	return crowd;
}

static int largest_first(const void *left, const void *right)
{
	const struct wait_group *a = left, *b = right;

	return compare(b->ns, a->ns);
}

wait_groups profile_grouped(const struct profile *profile)
{
	struct gathering *table = NULL;
	slice_list slices = profile_slices(profile, 0);
	struct pool pool = {};
	wait_groups groups = {};

	vec_each(slice, &slices)
		gather(&table, &pool, slice);
	for (struct gathering *at = table; at; at = at->hh.next) {
		at->group.sleepers = count_crowd(&at->sleepers);
		at->group.wakers = count_crowd(&at->wakers);
		vec_push(&groups, at->group);
	}
	hash_free(table, free);
	pool_free(&pool);
	vec_free(&slices);
	vec_sort(&groups, largest_first);
	return groups;
}

void wait_groups_free(wait_groups *groups)
{
	vec_each(group, groups)
		free(group->spread);
	vec_free(groups);
}

static void forget_differing_ids(struct party *party, struct crowd crowd)
{
	party->pid = crowd.processes > 1 ? 0 : party->pid;
	party->tid = crowd.threads > 1 ? 0 : party->tid;
}

size_t profile_keep_groups(struct profile *profile, size_t top, struct pool *pool)
{
	wait_groups groups = profile_grouped(profile);
	const size_t dropped = groups.len - MIN(groups.len, top);

	profile_clear(profile);
	vec_each(group, &groups) {
		const struct wait_times times = group->state == THREAD_OFF_CPU ?
							group->times :
							times_in_state(group->state, group->ns);

		if ((size_t)(group - groups.at) >= top) {
			wait_times_add(&profile->left_out, &times);
			continue;
		}
		forget_differing_ids(&group->who.sleeper, group->sleepers);
		forget_differing_ids(&group->who.waker, group->wakers);
		if (group->chains_differ)
			group->who.chain = chain_without_ids(pool, group->who.chain);
		if (group->holders_differ)
			group->who.object = object_intern_bare(pool, group->who.object);
		spread_add(&profile_add(profile, &group->who, &times)->spread, group->spread);
	}
	wait_groups_free(&groups);
	return dropped;
}

static int busiest_first(const void *left, const void *right)
{
	const struct thread_total *a = left, *b = right;

	return compare(b->times.running_ns + b->times.runq_ns, a->times.running_ns + a->times.runq_ns) ?:
		       compare(a->tid, b->tid);
}

thread_totals profile_threads(const struct profile *profile)
{
	ranked_rows rows = profile_ranked(profile);
	struct numbering known = {};
	thread_totals threads = {};

	vec_each(row, &rows) {
		const struct party *thread = &(*row)->who.sleeper;
		/* Without an id, only the name tells threads apart. */
		uint64_t key[] = { id_of(thread), thread->tid ? 0 : (uintptr_t)thread->name };
		bool fresh;
		size_t number = number_of(&known, key, sizeof(key), &fresh);

		if (number > threads.len)
			vec_push(&threads, (struct thread_total){ thread->name, thread->pid,
								  thread->tid, (*row)->times });
		else
			wait_times_add(&threads.at[number - 1].times, &(*row)->times);
	}
	numbering_free(&known);
	vec_free(&rows);
	vec_sort(&threads, busiest_first);
	return threads;
}
