#include "model/stall.h"

#define PLACES_WEIGHED 16

void stall_free(struct stall *stall)
{
	causes_clear(&stall->causes);
	vec_each(lane, &stall->lanes)
		vec_free(&lane->segments);
	vec_free(&stall->lanes);
}

const char *stall_kind_name(enum stall_kind kind)
{
	return kind == STALL_WAIT ? "wait" : "busy";
}

/* All computing counts as one place, and so does one wait with all its causes. */
static bool in_one_place(const struct standpoint *a, const struct standpoint *b)
{
	return a->doing == b->doing &&
	       (a->doing == DOING_RUNNING || (a->user == b->user && a->kind == b->kind));
}

const struct cause *stall_main_place(const struct stall *stall)
{
	const cause_list *causes = &stall->causes.ranked;
	const struct cause *best = NULL;
	uint64_t most_ns = 0;

	for (size_t i = 0; i < causes->len && i < PLACES_WEIGHED; i++) {
		uint64_t ns = 0;

		vec_each(other, causes)
			if (in_one_place(&(*other)->key.sleeper, &causes->at[i]->key.sleeper))
				ns += (*other)->times.ns;
		if (ns > most_ns) {
			most_ns = ns;
			best = causes->at[i];
		}
	}
	return best;
}

bool stall_is_held_up(const struct stall *stall)
{
	uint64_t ns = 0;

	vec_each(cause, &stall->causes.ranked) {
		const struct cause_key *key = &(*cause)->key;
		bool held_up = false;

		for (size_t i = 0; i < key->hop_count; i++)
			held_up |=
				key->hops[i].doing == DOING_WAITING && holds_up(key->hops[i].kind);
		ns += held_up ? (*cause)->times.ns : 0;
	}
	return ns > stall->duration_ns / 2;
}
