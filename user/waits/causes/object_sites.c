#include "waits/causes/object_sites.h"

#include "base/util.h"

/* Past so many of one place, an object needs one part in MOST_OBJECTS of the time to be named. */
#define FEW_OBJECTS 8

/* Each child of a build has a pipe of its own, and each thread of a pool may have a condition. */
static bool is_only_a_number(const struct site *plain, const struct object *object)
{
	if (is_anonymous_pipe(object))
		return true;
	return object->kind == OBJECT_LOCK && plain->kind != WAIT_LOCK &&
	       (after_prefix(object->name, "0x") || is_other_objects(object));
}

/* A site says only what was true of all its waits. */
static void generalise(struct cast *cast, struct site *site, const struct object *object)
{
	struct object common = *site->object;

	if (!streq(common.name, object->name))
		common.name = SEVERAL_OBJECTS;
	if (object->holder.comm) {
		site->holders_differ |=
			common.holder.comm && common.holder.tid != object->holder.tid;
		common.holder = site->holders_differ ? (struct holder){} : object->holder;
	}
	site->object = object_intern(&cast->pool, &common);
}

struct site *site_with_object(struct cast *cast, struct site *plain, const struct object *object)
{
	struct site *site;
	uint64_t key;

	if (!object)
		return plain;
	key = mix(mix(plain->key, object->kind), object->side);
	if (!is_only_a_number(plain, object))
		key = hash_text(hash_text(key, object->name), object->device);
	site = hash_find(cast->sites, &key);
	if (site) {
		generalise(cast, site, object);
		return site;
	}
	site = xnew(struct site);
	memcpy(site, plain, offsetof(struct site, plain));
	site->key = key;
	site->plain = plain;
	site->object = object_intern(&cast->pool, object);
	hash_add(cast->sites, key, site);
	cast->bytes += sizeof(*site);
	return site;
}

static void rank_object(struct object_ranks *ranks, const struct site *site, uint64_t ns)
{
	if (site->object)
		object_ranks_add(ranks, site->plain->key, site->key, ns);
}

void rank_objects(struct object_ranks *ranks, const struct site *site, const struct trail *trail,
		  uint64_t ns)
{
	rank_object(ranks, site, ns);
	for (; trail; trail = trail->key.next)
		rank_object(ranks, trail->key.site, ns);
}

struct site *site_unless_slight(struct cast *cast, const struct object_ranks *ranks,
				struct site *site)
{
	const struct object_rank *rank =
		site->object ? object_rank_of(ranks, site->plain->key, site->key) : NULL;

	if (!rank || rank->rank < FEW_OBJECTS || rank->ns > rank->place_ns / MOST_OBJECTS ||
	    is_only_a_number(site->plain, site->object))
		return site;
	return site_with_object(cast, site->plain, other_objects(&cast->pool, site->object->kind));
}

struct trail *trail_unless_slight(struct cast *cast, const struct object_ranks *ranks,
				  struct trail *trail)
{
	if (!trail->key.next)
		return trail;
	return cast_trail(cast, site_unless_slight(cast, ranks, trail->key.site),
			  trail_unless_slight(cast, ranks, trail->key.next), trail->key.after_gap);
}
