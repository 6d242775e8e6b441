#include "agent/history/condense.h"

#define IDLE_DISCOUNT 256
#define QUIET_DISCOUNT 16
/* A wait under way weighs no more for having lasted longer than this. */
#define HEAVIEST_ONGOING_NS (10 * NS_PER_S)

/* What the facts of one level keep, and how much of the room they get. */
static const struct level {
	bool pid, comm, cgroup, site;
	unsigned int percent;
} levels[] = {
	{ true, true, true, true, 55 },	   { false, true, true, true, 10 },
	{ true, true, true, false, 20 },   { false, false, true, false, 15 },
	{ false, false, false, false, 0 }, /* all that is left */
};

/* Facts that become one. Its texts are interned, so it is compared bytewise. */
struct group {
	struct group_key {
		const char *comm, *cgroup, *kind;
		int64_t site;
		uint32_t pid;
		uint16_t idle, throttled;
	} key;
	uint64_t weight, members;
	struct fact_key numbers; /* both 0 unless it is chosen */
	UT_hash_handle hh;
};

uint64_t fact_weight(const struct stored_site *site, const struct amounts *amounts)
{
	uint64_t ns = amounts->ns + MIN(amounts->ongoing_ns, HEAVIEST_ONGOING_NS);
	enum wait_kind kind = site->wait_kind;

	if (site->idle || (amounts->ongoing_ns && !holds_up(kind)))
		ns /= IDLE_DISCOUNT;
	else if (kind == WAIT_SLEEP || kind == WAIT_POLL || kind == WAIT_CHILD)
		ns /= QUIET_DISCOUNT;
	return ns + amounts->runq_ns;
}

int64_t summed_site(struct dictionary *dictionary, struct stored_site site)
{
	site.summed = true;
	return dictionary_site(dictionary, &site, NULL, NULL, NULL);
}

/* Waits under way are counted when they end. */
struct amounts summed_amounts(const struct amounts *amounts)
{
	return (struct amounts){ .count = amounts->ongoing_ns && !amounts->ns ? 0 : amounts->count,
				 .ns = amounts->ns,
				 .runq_ns = amounts->runq_ns,
				 .max_ns = amounts->max_ns,
				 .ongoing_ns = amounts->ongoing_ns };
}

static int heaviest_fact_first(const void *a, const void *b)
{
	return compare(((const struct weighed_fact *)b)->weight,
		       ((const struct weighed_fact *)a)->weight);
}

weighed_list facts_weighed(const struct fact *facts, struct dictionary *dictionary)
{
	weighed_list list = {};

	for (const struct fact *fact = facts; fact; fact = fact->hh.next)
		vec_push(&list,
			 (struct weighed_fact){
				 fact, fact_weight(dictionary_site_at(dictionary, fact->key.site),
						   &fact->amounts) });
	vec_sort(&list, heaviest_fact_first);
	return list;
}

static struct group *group_of(struct group **groups, struct dictionary *dictionary,
			      const struct level *level, const struct fact *fact)
{
	const struct stored_thread *thread = dictionary_thread_at(dictionary, fact->key.thread);
	const struct stored_site *site = dictionary_site_at(dictionary, fact->key.site);
	const struct group_key key = { .comm = level->comm ? thread->comm : NULL,
				       .cgroup = level->cgroup ? thread->cgroup : NULL,
				       .kind = site->kind,
				       .site = level->site ? fact->key.site : 0,
				       .pid = level->pid ? thread->pid : 0,
				       .idle = site->idle,
				       .throttled = site->throttled };
	struct group *group = hash_find(*groups, &key);

	if (!group) {
		group = xnew(struct group);
		group->key = key;
		hash_add(*groups, key, group);
	}
	return group;
}

static int heaviest_group_first(const struct group *a, const struct group *b)
{
	return compare(b->weight, a->weight);
}

static void give_numbers(struct group *group, struct dictionary *dictionary)
{
	const struct group_key *key = &group->key;

	group->numbers.thread = dictionary_thread(
		dictionary, &(struct stored_thread){ key->pid, key->comm, key->cgroup });
	group->numbers.site =
		key->site ?:
			    summed_site(dictionary,
					(struct stored_site){ .kind = key->kind,
							      .idle = key->idle,
							      .throttled = key->throttled });
}

/* Moves the members of the heaviest groups from `left` to `kept`, until that has `room` facts. */
static void take_level(struct fact **kept, weighed_list *left, struct dictionary *dictionary,
		       const struct level *level, size_t room)
{
	size_t chosen = HASH_COUNT(*kept), still_left = 0;
	struct group *groups = NULL, *group;

	vec_each(each, left) {
		group = group_of(&groups, dictionary, level, each->fact);
		group->weight += each->weight;
		group->members++;
	}
	HASH_SORT(groups, heaviest_group_first);
	for (group = groups; group && chosen < room; group = group->hh.next) {
		/* A fact that would be alone gains nothing by losing its pid. */
		if (!level->pid && level->site && group->members == 1)
			continue;
		give_numbers(group, dictionary);
		chosen++;
	}
	vec_each(each, left) {
		const struct amounts *amounts = &each->fact->amounts;
		const struct amounts summed = summed_amounts(amounts);

		group = group_of(&groups, dictionary, level, each->fact);
		if (group->numbers.thread)
			facts_add(kept, group->numbers, level->site ? amounts : &summed);
		else
			left->at[still_left++] = *each;
	}
	left->len = still_left;
	hash_free(groups, free);
}

void facts_condense(struct fact **facts, struct dictionary *dictionary, size_t most)
{
	unsigned int percent = 0;
	struct fact *kept = NULL;
	weighed_list left;

	if (HASH_COUNT(*facts) <= most)
		return;
	left = facts_weighed(*facts, dictionary);
	for (const struct level *level = levels; level < levels + ARRAY_SIZE(levels); level++) {
		percent += level->percent;
		take_level(&kept, &left, dictionary, level,
			   level->percent ? most * percent / 100 : SIZE_MAX);
	}
	vec_free(&left);
	facts_free(facts);
	*facts = kept;
}
