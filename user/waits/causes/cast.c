#include "waits/causes/cast.h"

#include <ctype.h>

#include "base/util.h"
#include "model/site.h"

/* Past so many processes of one name, the others count as one rival. */
#define RIVALS_TOLD_APART 8

static const struct stack no_stack = {};

void cast_init(struct cast *cast)
{
	*cast = (struct cast){};
	cast->roots[ROOT_CPU] = cast_root(cast, CAUSE_CPU, "", NULL);
	cast->roots[ROOT_QUEUE] = cast_root(cast, WAKER_PREEMPTED, CAUSE_CPU_QUEUE, NULL);
	cast->roots[ROOT_LOST] = cast_root(cast, WAKER_NONE, CAUSE_LOST, NULL);
	cast->roots[ROOT_UNKNOWN] = cast_root(cast, WAKER_NONE, CAUSE_UNKNOWN, NULL);
	cast->idle = cast_site(cast, &(struct site){ .stance = STANCE_RIVAL, .name = RIVAL_IDLE });
	cast->interrupts =
		cast_site(cast, &(struct site){ .stance = STANCE_RIVAL, .name = RIVAL_INTERRUPTS });
}

static void actor_free(struct actor *actor)
{
	free(actor->title);
	free(actor);
}

void cast_free(struct cast *cast)
{
	hash_free(cast->actors, actor_free);
	hash_free(cast->sites, free);
	hash_free(cast->trails, free);
	pool_free(&cast->pool);
}

uint64_t hash_text(uint64_t hash, const char *text)
{
	for (; text && *text; text++)
		hash = mix(hash, (unsigned char)*text);
	return mix(hash, !text);
}

static const char *role_of(struct pool *pool, const struct actor_key *key)
{
	char role[COMM_SIZE] = "", *first = role + COMM_SIZE - 1;
	uint32_t numbers = key->numbers;

	for (const char *at = key->comm + strlen(key->comm); at-- > key->comm;) {
		if (!numbers || !isdigit((unsigned char)*at)) {
			*--first = *at;
		} else if (at == key->comm || !isdigit((unsigned char)at[-1])) {
			*--first = '*';
			numbers--;
		}
	}
	return intern(pool, first);
}

/*
 * Only the last number of pool-2-thread-7 counts threads, but both of kworker/3:1 do. Processes
 * with numbered names are seldom a pool.
 */
struct actor_key actor_key_of(uint32_t pid, uint32_t tid, uint32_t incarnation, const char *comm)
{
	struct actor_key key = { pid, incarnation, pid != tid, "" };

	for (size_t i = 0; i < COMM_SIZE - 1 && comm[i]; i++) {
		key.comm[i] = comm[i];
		if (comm[i] == '/')
			key.numbers = 2;
	}
	return key;
}

struct actor *cast_actor(struct cast *cast, const struct actor_key *key)
{
	struct actor *actor = hash_find(cast->actors, key);

	if (!actor) {
		actor = xnew(struct actor);
		actor->key = *key;
		actor->role = role_of(&cast->pool, key);
		actor->role_id = hash_text(0, actor->role);
		hash_add(cast->actors, key, actor);
		cast->bytes += sizeof(*actor);
	}
	return actor;
}

static const char *intern_or_null(struct pool *pool, const char *text)
{
	return text ? intern(pool, text) : NULL;
}

void actor_inherit_title(struct actor *actor, const struct actor *from)
{
	if (!actor->title && from->title)
		actor->title = xstrdup(from->title);
}

void actor_set_cgroup(struct cast *cast, struct actor *actor, uint64_t id, const char *path)
{
	actor->cgroup_id = id;
	actor->cgroup = intern_or_null(&cast->pool, path);
	actor->rival = NULL;
}

struct site *actor_find_site(struct cast *cast, struct actor *actor, enum stance stance)
{
	const struct site wanted = {
		.stance = stance,
		.kind = stance == STANCE_QUEUED	 ? WAIT_CPU_QUEUE :
			stance == STANCE_LIMITED ? WAIT_CPU_LIMIT :
						   WAIT_OTHER,
		.name = actor->role,
	};

	return actor->stances[stance] = cast_site(cast, &wanted);
}

struct site *actor_find_rival(struct cast *cast, struct actor *actor)
{
	struct site wanted = { .stance = STANCE_RIVAL,
			       .name = actor->role,
			       .detail = actor->cgroup };
	struct site *namesakes = actor->rival = cast_site(cast, &wanted);

	if (namesakes->rivals < RIVALS_TOLD_APART) {
		wanted.name = actor->key.comm;
		wanted.pid = actor->key.pid;
		actor->rival = cast_site(cast, &wanted);
		namesakes->rivals += !actor->rival->rivals++;
	}
	return actor->rival;
}

/* Samples of one function are one site, and the first lends its stack, unless the cast says so. */
static uint64_t key_of(const struct cast *cast, const struct site *site)
{
	uint64_t key = mix(mix(mix(mix(1, site->stance), site->kind), site->aim), site->pid);
	bool sample = site->stance == STANCE_SAMPLE;

	key = hash_text(hash_text(key, site->name), site->detail);
	if (!site->user || (sample && !cast->samples_by_stack))
		return key;
	for (size_t i = 0; i < site->user->depth; i++) {
		const struct stack_frame *frame = site->user->frames[i];
		bool by_offset = frame->kind == FRAME_UNNAMED && !sample;

		key = mix(hash_text(key, frame->name),
			  by_offset ? frame->place.offset : frame->kind);
	}
	return key;
}

static void take_names(struct pool *pool, struct site *site)
{
	site->name = intern(pool, site->name);
	site->detail = intern_or_null(pool, site->detail);
	site->function = intern_or_null(pool, site->function);
	site->object = object_intern(pool, site->object);
	site->user = stack_copy(pool, site->user ?: &no_stack, DETAIL_LINE);
	site->kernel = stack_copy(pool, site->kernel ?: &no_stack, DETAIL_LINE);
}

struct site *cast_site(struct cast *cast, const struct site *wanted)
{
	uint64_t key = key_of(cast, wanted);
	struct site *site = hash_find(cast->sites, &key);

	if (!site) {
		site = xmemdup(wanted, sizeof(*wanted));
		site->key = key;
		site->plain = site;
		site->function = wanted->user ? own_function(wanted->user) : NULL;
		take_names(&cast->pool, site);
		hash_add(cast->sites, key, site);
		cast->bytes += sizeof(*site);
	}
	return site;
}

struct site *cast_root(struct cast *cast, uint32_t kind, const char *name, const char *file)
{
	return cast_site(
		cast, &(struct site){
			      .stance = STANCE_ROOT, .kind = kind, .name = name, .detail = file });
}

struct site *cast_idle_site(struct cast *cast, const struct actor *actor)
{
	return cast_site(
		cast,
		&(struct site){ .stance = STANCE_BLOCKED, .kind = WAIT_IDLE, .name = actor->role });
}

struct trail *cast_find_trail(struct cast *cast, struct site *site, struct trail *next,
			      bool after_gap)
{
	unsigned int hash = mix(mix(0, (uintptr_t)site + after_gap), (uintptr_t)next);
	struct trail_key key = { site, next, after_gap };
	struct trail *trail;

	HASH_FIND_BYHASHVALUE(hh, cast->trails, &key, sizeof(key), hash, trail);
	if (!trail) {
		trail = xnew(struct trail);
		trail->key = key;
		trail->hops = next ? next->hops + 1 : 0;
		HASH_ADD_BYHASHVALUE(hh, cast->trails, key, sizeof(key), hash, trail);
		cast->bytes += sizeof(*trail);
	}
	*recent_trail(site, next) = trail;
	return trail;
}

void trail_mark(struct trail *trail)
{
	for (; trail && !trail->used; trail = trail->key.next)
		trail->used = trail->key.site->used = true;
}

/* A pool frees nothing by itself, so what is still in use moves to a new one. */
static void tidy_pool(struct cast *cast)
{
	struct pool fresh = {};

	for (struct site *site = cast->sites; site; site = site->hh.next)
		take_names(&fresh, site);
	for (struct actor *actor = cast->actors; actor; actor = actor->hh.next) {
		actor->role = intern(&fresh, actor->role);
		actor->cgroup = intern_or_null(&fresh, actor->cgroup);
	}
	pool_free(&cast->pool);
	cast->pool = fresh;
	cast->pool_bytes_kept = fresh.bytes;
}

void cast_sweep(struct cast *cast)
{
	hash_sweep(cast->actors, used, actor_free);
	for (struct actor *actor = cast->actors; actor; actor = actor->hh.next) {
		for (int stance = 0; stance < STANCE_ROOT; stance++)
			site_mark(actor->stances[stance]);
		site_mark(actor->rival);
	}
	for (int root = 0; root < COMMON_ROOTS; root++)
		site_mark(cast->roots[root]);
	site_mark(cast->idle);
	site_mark(cast->interrupts);
	for (struct site *site = cast->sites; site; site = site->hh.next)
		site->plain->used |= site->used;
	hash_sweep(cast->trails, used, free);
	hash_sweep(cast->sites, used, free);
	for (struct site *site = cast->sites; site; site = site->hh.next)
		memset(site->recent, 0, sizeof(site->recent));
	if (cast->pool.bytes > 2 * cast->pool_bytes_kept)
		tidy_pool(cast);
	cast->bytes = HASH_COUNT(cast->actors) * sizeof(struct actor) +
		      HASH_COUNT(cast->sites) * sizeof(struct site) +
		      HASH_COUNT(cast->trails) * sizeof(struct trail);
}
