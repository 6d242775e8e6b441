/* The objects that the kernel has announced, by id: the loader's half of bpf/objects/. */
#pragma once

#include "model/object.h"

/* An empty one is all zeroes. */
struct object_names {
	struct known_object *known;
	size_t added; /* since the last forgetting */
};

void object_names_add(struct object_names *names, const struct object_record *record);
/* Interned in `pool`. NULL for the id 0, and for one that is not known. */
const struct object *object_named(struct object_names *names, uint64_t id, struct pool *pool);
/* Marks it as in use, as asking for its name does. */
void object_names_keep(struct object_names *names, uint64_t id);
/* Drops those that were neither added nor used since the last call. */
void object_names_forget(struct object_names *names);
void object_names_free(struct object_names *names);
