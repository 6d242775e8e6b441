/* What the models of perf events share: the processes that own or disturb them, and their times. */
#pragma once

#include <string.h>

#include "abi/perf_event.h"
#include "model/table.h"

/* Times come from files, or are read without a lock, so they may run backwards. */
static inline uint64_t since(uint64_t later, uint64_t earlier)
{
	return later > earlier ? later - earlier : 0;
}

static inline bool actor_is_known(const struct perf_actor *actor)
{
	return actor->pid || actor->comm[0];
}

/* Outside our pid namespace, only names tell processes apart. */
static inline bool same_actor(const struct perf_actor *a, const struct perf_actor *b)
{
	return a->pid == b->pid && (a->pid || strncmp(a->comm, b->comm, COMM_SIZE) == 0);
}

/* {"pid", "comm"}, or null. */
json_t *actor_json(const struct perf_actor *actor);
/* "perf (pid 12)". The caller frees it. */
char *actor_phrase(const struct perf_actor *actor);
/* "cycles (id 7) of perf (pid 12)". The caller frees it. */
char *event_phrase(const char *name, uint64_t id, const struct perf_actor *owner);
