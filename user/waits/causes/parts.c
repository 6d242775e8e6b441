#include "waits/causes/parts.h"

#include "base/util.h"

#define RECENT_PARTS 12

void witnesses_add(struct witnesses *to, const struct witnesses *who, size_t hops)
{
	bool same = true;

	to->other_names |= who->other_names;
	to->other_pids |= who->other_pids;
	for (size_t i = 0; i < hops; i++) {
		const struct actor *a = to->actors[i], *b = who->actors[i];

		if (a == b)
			continue;
		same = false;
		to->other_names |= !streq(a->key.comm, b->key.comm) << i;
		to->other_pids |= (a->key.pid != b->key.pid) << i;
	}
	if (same) {
		to->lead_ns += who->lead_ns;
	} else if (to->lead_ns >= who->lead_ns) {
		to->lead_ns -= who->lead_ns;
	} else {
		to->lead_ns = who->lead_ns - to->lead_ns;
		memcpy(to->actors, who->actors, sizeof(to->actors));
	}
}

void witnesses_mark(const struct witnesses *who, size_t hops)
{
	for (size_t i = 0; i < hops; i++)
		actor_mark(who->actors[i]);
}

static bool add_if_equal(struct part *to, const struct part *part)
{
	if (to->trail != part->trail || to->detail != part->detail)
		return false;
	to->ns += part->ns;
	to->votes += part->votes;
	witnesses_add(&to->who, &part->who, part->trail->hops);
	return true;
}

void parts_add(part_list *parts, const struct part *part)
{
	for (size_t back = 1; back <= MIN(parts->len, RECENT_PARTS); back++)
		if (add_if_equal(&parts->at[parts->len - back], part))
			return;
	vec_push(parts, *part);
}

static int by_identity(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	return compare((uintptr_t)a->trail, (uintptr_t)b->trail) ?:
		       compare((uintptr_t)a->detail, (uintptr_t)b->detail);
}

void parts_merge(part_list *parts, size_t first)
{
	size_t kept = first;

	if (parts->len - first < 2)
		return;
	qsort(parts->at + first, parts->len - first, sizeof(*parts->at), by_identity);
	for (size_t i = first + 1; i < parts->len; i++)
		if (!add_if_equal(&parts->at[kept], &parts->at[i]))
			parts->at[++kept] = parts->at[i];
	parts->len = kept + 1;
}

void parts_mark(const part_list *parts)
{
	vec_each(part, parts) {
		trail_mark(part->trail);
		site_mark(part->detail);
		witnesses_mark(&part->who, part->trail->hops);
	}
}

static void drop_first_hop(struct part *part)
{
	struct witnesses *who = &part->who;

	part->trail = part->trail->key.next;
	memmove(who->actors, who->actors + 1, sizeof(who->actors) - sizeof(*who->actors));
	who->other_names >>= 1;
	who->other_pids >>= 1;
}

/* Threads that wake each other at one place of these kinds take turns there. */
static bool is_queue(const struct site *site)
{
	return site->stance == STANCE_BLOCKED &&
	       (site->kind == WAIT_LOCK || site->kind == WAIT_CONDITION);
}

/* Drops the hops before one at the queue `site`, if the trail has such a one. */
static bool skip_to(struct part *part, const struct site *site)
{
	const struct trail *found = part->trail;

	if (!is_queue(site))
		return false;
	while (found && found->key.site != site)
		found = found->key.next;
	while (found && part->trail != found)
		drop_first_hop(part);
	return found;
}

void part_fold(struct part *part, const struct site *site)
{
	if (skip_to(part, site) && part->trail->hops > 1)
		drop_first_hop(part);
}

static struct trail *without_last_but_one(struct cast *cast, const struct trail *trail)
{
	const struct trail_key *next = &trail->key.next->key;

	if (trail->hops == 2)
		return cast_trail(cast, next->site, next->next, true);
	return cast_trail(cast, trail->key.site, without_last_but_one(cast, trail->key.next),
			  false);
}

static uint8_t without_bit(uint8_t bits, int index)
{
	uint8_t below = (1U << index) - 1;

	return (bits & below) | (bits >> 1 & ~below);
}

/* A full trail keeps its first hops and the thread at its root. */
static void make_room(struct cast *cast, struct part *part)
{
	const int dropped = MAX_CAUSE_HOPS - 2;
	struct witnesses *who = &part->who;

	part->trail = without_last_but_one(cast, part->trail);
	who->actors[dropped] = who->actors[dropped + 1];
	who->other_names = without_bit(who->other_names, dropped);
	who->other_pids = without_bit(who->other_pids, dropped);
}

void part_prefix(struct cast *cast, struct part *part, struct site *site, struct actor *actor)
{
	struct witnesses *who = &part->who;

	if (skip_to(part, site))
		return;
	if (part->trail->hops == MAX_CAUSE_HOPS)
		make_room(cast, part);
	part->trail = cast_trail(cast, site, part->trail, false);
	for (size_t i = MAX_CAUSE_HOPS - 1; i; i--)
		who->actors[i] = who->actors[i - 1];
	who->actors[0] = actor;
	who->other_names <<= 1;
	who->other_pids <<= 1;
}
