#include "pmu/actor.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/cleanup.h"

json_t *actor_json(const struct perf_actor *actor)
{
	autofree char *comm = xstrndup(actor->comm, COMM_SIZE);
	json_t *object;

	if (!actor_is_known(actor))
		return json_null();
	object = json_object();
	row_set_number(object, "pid", actor->pid);
	row_set_text(object, "comm", comm);
	return object;
}

char *actor_phrase(const struct perf_actor *actor)
{
	if (!actor_is_known(actor))
		return xstrdup("an unknown program");
	if (!actor->pid)
		return xstrndup(actor->comm, COMM_SIZE);
	return xasprintf("%.*s (pid %u)", COMM_SIZE, actor->comm, actor->pid);
}

char *event_phrase(const char *name, uint64_t id, const struct perf_actor *owner)
{
	autofree char *whose = actor_is_known(owner) ? actor_phrase(owner) : NULL;

	return xasprintf("%s (id %" PRIu64 ")%s%s", name, id, whose ? " of " : "", whose ?: "");
}
