#include "stacks/jit.h"

#include "base/hash.h"
#include "base/util.h"
#include "sym/perfmap.h"

/* How old our knowledge of the map may be for a new address, and for one that had no name. */
#define FRESH_NS NS_PER_MS
#define FRESH_ENOUGH_NS (20 * NS_PER_MS)

struct pin {
	uint64_t address;
	UT_hash_handle hh;
	char name[];
};

struct jit {
	struct perfmap *map;
	uint64_t refreshed_ns, bad_lines;
	struct pin *pins;
};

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
	hash_free(jit->pins, free);
	free(jit);
}

void jit_refresh(struct jit *jit)
{
	jit->bad_lines += perfmap_refresh(jit->map);
	jit->refreshed_ns = now_ns();
}

static const char *pinned_name(struct jit *jit, uint64_t address, uint64_t max_age_ns)
{
	struct pin *pin = hash_find(jit->pins, &address);
	const char *name;

	if (pin)
		return pin->name;
	if (now_ns() - jit->refreshed_ns > max_age_ns)
		jit_refresh(jit);
	name = perfmap_lookup(jit->map, address);
	if (!name || perfmap_is_unfinished(jit->map, name))
		return name;
	pin = xcalloc(1, sizeof(*pin) + strlen(name) + 1);
	pin->address = address;
	memcpy(pin->name, name, strlen(name) + 1);
	hash_add(jit->pins, address, pin);
	return pin->name;
}

void jit_meet(struct jit *jit, uint64_t address)
{
	pinned_name(jit, address, FRESH_NS);
}

const char *jit_name(struct jit *jit, uint64_t address)
{
	return pinned_name(jit, address, FRESH_ENOUGH_NS);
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
