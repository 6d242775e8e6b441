#include "model/object_ranks.h"

#include "base/util.h"

static struct object_rank *find(const struct object_ranks *ranks, uint64_t place, uint64_t object)
{
	const struct object_rank wanted = { .key = { place, object } };

	/* The analyzer does not follow words that are read byte by byte. */
	// NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult)
	return hash_find(ranks->table, &wanted.key);
}

void object_ranks_add(struct object_ranks *ranks, uint64_t place, uint64_t object, uint64_t ns)
{
	struct object_rank *rank = find(ranks, place, object);

	if (!rank) {
		rank = xnew(struct object_rank);
		*rank = (struct object_rank){ .key = { place, object } };
		hash_add(ranks->table, key, rank);
	}
	rank->ns += ns;
}

static int by_place_then_largest(const struct object_rank *a, const struct object_rank *b)
{
	return compare(a->key.place, b->key.place) ?: compare(b->ns, a->ns);
}

void object_ranks_close(struct object_ranks *ranks)
{
	struct object_rank *end;

	HASH_SORT(ranks->table, by_place_then_largest);
	for (struct object_rank *first = ranks->table; first; first = end) {
		uint64_t place_ns = 0;
		size_t count = 0;

		for (end = first; end && end->key.place == first->key.place; end = end->hh.next) {
			end->rank = count++;
			place_ns += end->ns;
		}
		for (struct object_rank *rank = first; rank != end; rank = rank->hh.next)
			rank->place_ns = place_ns;
	}
}

const struct object_rank *object_rank_of(const struct object_ranks *ranks, uint64_t place,
					 uint64_t object)
{
	return find(ranks, place, object);
}

void object_ranks_free(struct object_ranks *ranks)
{
	hash_free(ranks->table, free);
}

static uint64_t place_of(const struct wait_identity *who)
{
	return mix(mix(0, (uintptr_t)who->sleeper.user), (uintptr_t)who->sleeper.kernel);
}

/* Objects are ranked by name, so a lock is one object however many held it. */
struct wait_times profile_limit_objects(struct profile *profile, struct pool *pool)
{
	struct object_ranks ranks = {};
	struct wait_times summed = {};
	struct wait_row *row, *next;

	for (row = profile->rows; row; row = row->hh.next)
		if (row->who.object && !is_other_objects(row->who.object))
			object_ranks_add(&ranks, place_of(&row->who),
					 (uintptr_t)row->who.object->name, total_ns(&row->times));
	object_ranks_close(&ranks);
	HASH_ITER(hh, profile->rows, row, next) {
		struct wait_identity who = row->who;
		const struct object_rank *rank =
			who.object ? find(&ranks, place_of(&who), (uintptr_t)who.object->name) :
				     NULL;

		if (!rank || rank->rank < MOST_OBJECTS)
			continue;
		who.object = other_objects(pool, who.object->kind);
		spread_add(&profile_add(profile, &who, &row->times)->spread, row->spread);
		profile_remove(profile, row);
	}
	for (row = profile->rows; row; row = row->hh.next)
		if (row->who.object && is_other_objects(row->who.object))
			wait_times_add(&summed, &row->times);
	object_ranks_free(&ranks);
	return summed;
}
