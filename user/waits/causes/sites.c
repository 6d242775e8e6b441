#include "waits/causes/sites.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "model/site.h"
#include "sys/cgroup.h"
#include "waits/causes/object_sites.h"

/* The kernel's TASK_INTERRUPTIBLE and TASK_NOLOAD. */
#define STATES_OF_IDLING 0x401

/* Seeds for the keys of slots. An empty slot has the key 0. */
#define FOR_SLEEPER mix(0, 1)
#define FOR_WAKER mix(0, 2)
#define FOR_LIMIT mix(0, 3)
#define FOR_OBJECT mix(0, 4)

void sites_init(struct sites *sites, struct cast *cast, struct wait_namer *namer,
		struct copies *copies)
{
	sites->cast = cast;
	sites->namer = namer;
	sites->copies = copies;
	sites_forget(sites);
}

void sites_forget(struct sites *sites)
{
	memset(sites->slots, 0, sizeof(sites->slots));
}

void sites_mark(const struct sites *sites)
{
	for (size_t i = 0; i < SITE_SLOTS; i++)
		site_mark(sites->slots[i].site);
}

/* The slot for `key`. If `found` is false, the caller fills in its site. */
static struct site_slot *look_up(struct sites *sites, uint64_t key, bool *found)
{
	struct site_slot *slot = &sites->slots[key % SITE_SLOTS];

	*found = slot->key == key;
	slot->key = key;
	return slot;
}

static struct site *name_sample(struct sites *sites, struct site wanted)
{
	const struct party party = { .user = wanted.user, .kernel = wanted.kernel };
	const struct stack_frame *innermost = site_of(&party);

	if (!innermost || innermost->kind == FRAME_LOST)
		return NULL;
	wanted.stance = STANCE_SAMPLE;
	wanted.detail = own_function(wanted.user);
	if (!wanted.detail && frame_is_function(innermost))
		wanted.detail = innermost->name;
	return cast_site(sites->cast, &wanted);
}

static struct site *name_sleeper(struct sites *sites, const struct actor *actor,
				 const struct sleeper *sleeper, uint64_t user_stack)
{
	struct site wanted = {
		.stance = STANCE_BLOCKED,
		.name = actor->role,
		.user = store_named(sites->namer->store, user_stack),
		.kernel = name_kernel_stack(sites->namer, sleeper),
	};

	if (sleeper->kind == ROW_SAMPLE)
		return name_sample(sites, wanted);
	wanted.kind = wait_kind_at(wanted.user, wanted.kernel);
	wanted.aim = wait_aim_at(wanted.user, wanted.kernel);
	wanted.on_futex =
		is_futex_wait(wanted.kernel) && stack_waits_for(wanted.user) != WAITS_FOR_TURN;
	wanted.on_own_futex = has_own_futex(wanted.user, wanted.kernel);
	return cast_site(sites->cast, &wanted);
}

struct site *site_of_sleeper(struct sites *sites, const struct actor *actor,
			     const struct sleeper *sleeper)
{
	uint64_t user_stack = copies_stack(sites->copies, sleeper->user_stack);
	uint64_t key = mix(mix(mix(FOR_SLEEPER, sleeper->kind), actor->role_id), user_stack);
	bool found;
	struct site_slot *slot = look_up(sites, mix(key, sleeper->kernel_stack), &found);

	if (!found)
		slot->site = name_sleeper(sites, actor, sleeper, user_stack);
	return slot->site;
}

static struct site *add_object(struct sites *sites, struct site *plain, uint64_t id)
{
	struct site_slot *slot;
	struct object object;
	bool found;

	if (!id || plain->on_own_futex)
		return plain;
	slot = look_up(sites, mix(mix(FOR_OBJECT, plain->key), id), &found);
	if (!found)
		slot->site = site_with_object(
			sites->cast, plain, object_names_find(&sites->namer->objects, id, &object));
	return slot->site;
}

struct site *site_of_wait(struct sites *sites, const struct actor *actor,
			  const struct journal_entry *entry)
{
	/* A kernel thread that is out of reach has no stack to tell by. */
	if (entry->flags & ENTRY_OF_KERNEL && !(entry->flags & ENTRY_COUNTED) &&
	    entry->sleeper.kernel_stack == STACK_NONE && entry->sleeper.state & STATES_OF_IDLING)
		return cast_idle_site(sites->cast, actor);
	return add_object(sites, site_of_sleeper(sites, actor, &entry->sleeper),
			  entry->sleeper.object);
}

/* NULL if the waker is a thread. */
static struct site *root_of_interrupt(struct sites *sites, const struct waker *waker)
{
	uint64_t key = mix(mix(mix(FOR_WAKER, waker->source), waker->softirq), waker->kernel_stack);
	struct site_slot *slot;
	struct waker bare;
	struct hop hop;
	bool found;

	for (size_t i = 0; waker->source == WAKE_IRQ && i < sizeof(waker->name); i++)
		key = mix(key, (unsigned char)waker->name[i]);
	slot = look_up(sites, key, &found);
	if (found)
		return slot->site;
	bare = *waker;
	bare.user_stack = STACK_NONE; /* it may be a copy, which the store does not know */
	hop = name_waker(sites->namer, &bare);
	slot->site = hop.waker_kind == WAKER_TASK ?
			     NULL :
			     cast_root(sites->cast, hop.waker_kind, hop.waker.name, NULL);
	return slot->site;
}

static const char *excuse_for(const struct journal_entry *entry)
{
	if (entry->waker.source == WAKE_NOT_YET)
		return CAUSE_STILL_BLOCKED;
	if (entry->waker.source == WAKE_UNKNOWN)
		return entry->flags & ENTRY_FOUND_ASLEEP && entry->runnable <= 1 ? CAUSE_BEFORE :
										   CAUSE_UNKNOWN;
	if (entry->waker.source == WAKE_SKIPPED)
		return CAUSE_NOT_SAMPLED;
	if (entry->flags & ENTRY_KILLED)
		return CAUSE_KILLED;
	return entry->flags & ENTRY_BY_OBSERVER ? CAUSE_OBSERVER : NULL;
}

struct site *root_of_waker(struct sites *sites, const struct journal_entry *entry)
{
	const char *excuse = excuse_for(entry);
	struct site *root;

	if (excuse)
		return cast_root(sites->cast, WAKER_NONE, excuse, NULL);
	root = entry->waker.source == WAKE_TASK && entry->waker.kernel_stack == STACK_NONE ?
		       NULL :
		       root_of_interrupt(sites, &entry->waker);
	return root || entry->waker.tid ? root :
					  cast_root(sites->cast, WAKER_NONE, CAUSE_BEYOND, NULL);
}

struct site *root_of_limit(struct sites *sites, const struct journal_entry *entry)
{
	autofree char *file = NULL;
	struct site_slot *slot;
	const char *path;
	bool found;

	if (!entry->sleeper.throttled)
		return NULL;
	slot = look_up(sites, mix(FOR_LIMIT, entry->limit), &found);
	if (found)
		return slot->site;
	path = cgroup_path(&sites->namer->cgroups, entry->limit);
	if (path)
		file = cgroup_cpu_limit_file(path, limit_is_v1(entry->limit));
	slot->site = cast_root(sites->cast, WAKER_PREEMPTED, CAUSE_CPU_LIMIT, file);
	return slot->site;
}
