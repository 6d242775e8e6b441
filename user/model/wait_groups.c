#include "model/wait_groups.h"

#include "base/util.h"

typedef VEC(uint64_t) thread_ids; /* the pid above the tid */

struct gathering {
	struct wait_identity without_ids;
	struct wait_group group;
	thread_ids sleepers, wakers;
	UT_hash_handle hh;
};

static uint64_t id_of(const struct party *party)
{
	return (uint64_t)party->pid << 32 | party->tid;
}

static void gather(struct gathering **table, const struct wait_row *row)
{
	struct wait_identity key = row->who;
	struct gathering *gathering;

	key.sleeper.pid = key.sleeper.tid = key.waker.pid = key.waker.tid = 0;
	gathering = hash_find(*table, &key);
	if (!gathering) {
		gathering = xnew(struct gathering);
		gathering->without_ids = key;
		gathering->group.who = row->who;
		hash_add(*table, without_ids, gathering);
	}
	wait_times_add(&gathering->group.times, &row->times);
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

	return compare(off_cpu_ns(&b->times), off_cpu_ns(&a->times));
}

wait_groups profile_grouped(const struct profile *profile)
{
	struct gathering *table = NULL;
	wait_groups groups = {};

	for (const struct wait_row *row = profile->rows; row; row = row->hh.next)
		gather(&table, row);
	for (struct gathering *at = table; at; at = at->hh.next) {
		at->group.sleepers = count_crowd(&at->sleepers);
		at->group.wakers = count_crowd(&at->wakers);
		vec_push(&groups, at->group);
	}
	hash_free(table, free);
	vec_sort(&groups, largest_first);
	return groups;
}
