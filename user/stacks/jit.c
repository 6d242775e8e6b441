#include "stacks/jit.h"

#include "abi/stacks.h"
#include "base/hash.h"
#include "base/util.h"
#include "base/vec.h"
#include "sym/perfmap.h"

/* How old our knowledge of the map may be when we ask again about a frame without a name. */
#define FRESH_ENOUGH_NS (20 * NS_PER_MS)

/* No name has this number, so a frame that is given it stays without one. */
#define LAST_NAME 255

/* The names that an address has had. A frame that was met has its name's number as its edition. */
struct pin {
	uint64_t address;
	VEC(char *) names;
	bool outdated; /* the map has a newer name than the last */
	UT_hash_handle hh;
};

struct jit {
	struct perfmap *map;
	uint64_t refreshed_ns, bad_lines, changes;
	struct pin *pins;
	bool replaced;
};

static void pin_free(struct pin *pin)
{
	vec_each(name, &pin->names)
		free(*name);
	vec_free(&pin->names);
	free(pin);
}

struct jit *jit_new(pid_t pid, pid_t inner_pid, uid_t uid)
{
	struct jit *jit = xnew(struct jit);

	jit->map = perfmap_new(pid, inner_pid, uid);
	return jit;
}

void jit_free(struct jit *jit)
{
	if (!jit)
		return;
	perfmap_free(jit->map);
	hash_free(jit->pins, pin_free);
	free(jit);
}

/* A line that may yet grow is not one to remember. */
static const char *settled_name(struct jit *jit, uint64_t address)
{
	const char *name = perfmap_lookup(jit->map, address);

	return name && !perfmap_is_unfinished(jit->map, name) ? name : NULL;
}

void jit_refresh(struct jit *jit)
{
	jit->refreshed_ns = now_ns();
	jit->bad_lines += perfmap_refresh(jit->map);
	if (jit->changes == perfmap_replacements(jit->map))
		return;
	jit->changes = perfmap_replacements(jit->map);
	for (struct pin *pin = jit->pins; pin; pin = pin->hh.next) {
		const char *name = pin->outdated ? NULL : settled_name(jit, pin->address);

		if (name && !streq(name, pin->names.at[pin->names.len - 1]))
			pin->outdated = jit->replaced = true;
	}
}

/* Remembers the name that `address` has now, unless that is known. NULL if it never had one. */
static const struct pin *pin_name(struct jit *jit, uint64_t address, uint64_t as_of_ns)
{
	struct pin *pin = hash_find(jit->pins, &address);
	const char *name;

	if (jit->refreshed_ns <= as_of_ns)
		jit_refresh(jit);
	name = !pin || pin->outdated ? settled_name(jit, address) : NULL;
	if (!name || (pin && pin->names.len == LAST_NAME))
		return pin;
	if (!pin) {
		pin = xnew(struct pin);
		pin->address = address;
		hash_add(jit->pins, address, pin);
	}
	vec_push(&pin->names, xstrdup(name));
	pin->outdated = false;
	return pin;
}

uint64_t jit_meet(struct jit *jit, uint64_t offset, uint64_t arrived_ns)
{
	const struct pin *pin = pin_name(jit, without_edition(offset), arrived_ns);
	uint64_t number = !pin ? 0 : pin->outdated ? LAST_NAME : pin->names.len - 1;

	return without_edition(offset) | number << EDITION_SHIFT;
}

const char *jit_name(struct jit *jit, uint64_t met)
{
	uint64_t address = without_edition(met), number = met >> EDITION_SHIFT;
	const struct pin *pin = hash_find(jit->pins, &address);

	pin = pin ?: pin_name(jit, address, now_ns() - FRESH_ENOUGH_NS);
	if (!pin)
		return perfmap_lookup(jit->map, address);
	return number < pin->names.len ? pin->names.at[number] : NULL;
}

bool jit_has_names(const struct jit *jit)
{
	return jit->pins;
}

bool jit_take_replacement(struct jit *jit)
{
	bool replaced = jit->replaced;

	jit->replaced = false;
	return replaced;
}

uint64_t jit_take_bad_lines(struct jit *jit)
{
	uint64_t count = jit->bad_lines;

	jit->bad_lines = 0;
	return count;
}

bool jit_map_was_refused(const struct jit *jit)
{
	return perfmap_refused(jit->map);
}
