#include "waits/causes/parts.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "waits/causes/object_sites.h"

#define MANY_PARTS 128

void witnesses_mix(struct witnesses *to, const struct witnesses *who, size_t hops)
{
	for (size_t i = 0; i < hops; i++) {
		const struct actor *a = to->actors[i], *b = who->actors[i];

		if (a == b)
			continue;
		to->other_names |= (memcmp(a->key.comm, b->key.comm, COMM_SIZE) != 0) << i;
		to->other_pids |= (a->key.pid != b->key.pid) << i;
	}
	if (to->lead_ns >= who->lead_ns) {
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

void parts_merge(part_list *parts, size_t first)
{
	size_t slots = 64, kept = first;
	autofree uint32_t *index = NULL;

	while (slots < 2 * (parts->len - first))
		slots *= 2;
	index = xcalloc(slots, sizeof(*index));
	for (size_t i = first; i < parts->len; i++) {
		const struct part *part = &parts->at[i];
		size_t slot =
			mix(mix(0, (uintptr_t)part->trail), (uintptr_t)part->detail) & (slots - 1);

		while (index[slot] && !add_if_equal(&parts->at[first + index[slot] - 1], part))
			slot = (slot + 1) & (slots - 1);
		if (index[slot])
			continue;
		parts->at[kept++] = *part;
		index[slot] = kept - first;
	}
	parts->len = kept;
}

void parts_mark(const part_list *parts)
{
	vec_each(part, parts) {
		trail_mark(part->trail);
		site_mark(part->detail);
		witnesses_mark(&part->who, part->trail->hops);
	}
}

void part_drop_first_hop(struct part *part)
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
	while (found && !sites_agree(found->key.site, site))
		found = found->key.next;
	while (found && part->trail != found)
		part_drop_first_hop(part);
	return found;
}

void part_fold(struct part *part, const struct site *site)
{
	if (skip_to(part, site) && part->trail->hops > 1)
		part_drop_first_hop(part);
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

static void put_first(struct cast *cast, struct part *part, struct site *site, struct actor *actor)
{
	struct witnesses *who = &part->who;

	for (size_t i = part->trail->hops; i; i--)
		who->actors[i] = who->actors[i - 1];
	who->actors[0] = actor;
	who->other_names <<= 1;
	who->other_pids <<= 1;
	part->trail = cast_trail(cast, site, part->trail, false);
}

void part_prefix(struct cast *cast, struct part *part, struct site *site, struct actor *actor)
{
	if (part->trail->hops && skip_to(part, site))
		return;
	if (part->trail->hops == MAX_CAUSE_HOPS)
		make_room(cast, part);
	put_first(cast, part, site, actor);
}

void part_shorten(struct cast *cast, struct part *part, bool keep_first)
{
	const struct part whole = *part;

	if (part->trail->hops <= 1U + keep_first)
		return;
	while (part->trail->hops > 1)
		part_drop_first_hop(part);
	part->trail = cast_trail(cast, part->trail->key.site, part->trail->key.next, true);
	if (!keep_first)
		return;
	put_first(cast, part, whole.trail->key.site, whole.who.actors[0]);
	part->who.other_names |= whole.who.other_names & 1;
	part->who.other_pids |= whole.who.other_pids & 1;
}

/* A trail's samples must go where its running time goes, so it is the trail that is weighed. */
static void shorten_slight(struct cast *cast, struct part *parts, size_t count, bool keep_first)
{
	autofree bool *slight = xcalloc(count, sizeof(*slight));
	uint64_t all_ns = 0;
	size_t i;

	for (i = 0; i < count; i++)
		parts[i].trail->weight_ns = 0;
	for (i = 0; i < count; i++) {
		parts[i].trail->weight_ns += parts[i].ns;
		all_ns += parts[i].ns;
	}
	for (i = 0; i < count; i++)
		slight[i] = parts[i].trail->weight_ns < all_ns / MANY_PARTS;
	for (i = 0; i < count; i++)
		if (slight[i])
			part_shorten(cast, &parts[i], keep_first);
}

void parts_condense(struct cast *cast, part_list *parts, size_t first)
{
	parts_merge(parts, first);
	for (size_t round = 0; round < 2 && parts->len - first > (size_t)MANY_PARTS << 2 * round;
	     round++) {
		shorten_slight(cast, parts->at + first, parts->len - first, !round);
		parts_merge(parts, first);
	}
}
