/* The objects that the kernel has announced, by id: the loader's half of bpf/objects/. */
#pragma once

#include "model/object.h"
#include "stacks/images.h"

struct object_names {
	struct images *images; /* that have the symbols of variables */
	struct known_object *known;
	size_t added; /* since the last forgetting */
};

void object_names_add(struct object_names *names, const struct object_record *record);
/* Fills in `object`, with strings of the table's, and returns it. NULL for an unknown id or 0. */
const struct object *object_names_find(struct object_names *names, uint64_t id,
				       struct object *object);
/* The same, interned in `pool`. */
const struct object *object_named(struct object_names *names, uint64_t id, struct pool *pool);
/* Marks it as in use, as asking for its name does. */
void object_names_keep(struct object_names *names, uint64_t id);
/* Drops those that were neither added nor used since the last call. */
void object_names_forget(struct object_names *names);
void object_names_free(struct object_names *names);
