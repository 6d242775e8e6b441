#include "model/stall_tally.h"

#include "base/util.h"

#define SIGNIFICANT_BITS 7

static uint64_t rounded(uint64_t ns)
{
	int shift = MAX(64 - __builtin_clzll(ns | 1) - SIGNIFICANT_BITS, 0);

	return ns >> shift << shift;
}

static void add_length(struct place_stalls *place, uint64_t ns)
{
	struct length_count *lengths;
	size_t at = 0;

	while (at < place->lengths.len && rounded(place->lengths.at[at].ns) < rounded(ns))
		at++;
	if (at == place->lengths.len || rounded(place->lengths.at[at].ns) != rounded(ns)) {
		vec_push(&place->lengths, (struct length_count){});
		lengths = place->lengths.at;
		memmove(lengths + at + 1, lengths + at,
			(place->lengths.len - 1 - at) * sizeof(*lengths));
		lengths[at] = (struct length_count){};
	}
	place->lengths.at[at].ns = MAX(place->lengths.at[at].ns, ns);
	place->lengths.at[at].count++;
}

void stall_tally_add(struct stall_tally *tally, const struct stall_place *place, uint64_t ns)
{
	static const struct stack no_stack = {};
	static const struct stall_place others = { .comm = "[others]", .user = &no_stack };
	struct place_stalls *found = hash_find(tally->places, &place->key);

	if (!found && HASH_COUNT(tally->places) >= MOST_STALL_PLACES) {
		place = &others;
		found = hash_find(tally->places, &place->key);
	}
	if (!found) {
		found = xnew(struct place_stalls);
		found->place = *place;
		found->place.comm = intern(&tally->pool, place->comm);
		found->place.function =
			place->function ? intern(&tally->pool, place->function) : NULL;
		found->place.user = stack_copy(&tally->pool, place->user, DETAIL_LINE);
		hash_add(tally->places, place.key, found);
	}
	tally->count++;
	found->count++;
	found->total_ns += ns;
	found->max_ns = MAX(found->max_ns, ns);
	add_length(found, ns);
}

static int most_time_first(const struct place_stalls *a, const struct place_stalls *b)
{
	return compare(b->total_ns, a->total_ns);
}

void stall_tally_sort(struct stall_tally *tally)
{
	HASH_SORT(tally->places, most_time_first);
}

static void place_free(struct place_stalls *place)
{
	vec_free(&place->lengths);
	free(place);
}

void stall_tally_clear(struct stall_tally *tally)
{
	hash_free(tally->places, place_free);
	pool_free(&tally->pool);
	*tally = (struct stall_tally){};
}

uint64_t place_percentile(const struct place_stalls *place, unsigned int percent)
{
	uint64_t rank = (place->count * percent + 99) / 100, seen = 0;

	vec_each(length, &place->lengths) {
		seen += length->count;
		if (seen >= rank)
			return length->ns;
	}
	return 0;
}
