/* What a thread waited on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "abi/objects.h"
#include "base/intern.h"

/* The name under which a stack's objects are summed once they are too many. */
#define OTHER_OBJECTS "[others]"
/* In a cause, the name for objects that only a number would tell apart. */
#define SEVERAL_OBJECTS "[several]"
/* The name of a holder that has ended. Its tid is the one that its own process knew it by. */
#define DEAD_HOLDER "[dead]"

/* Who holds a lock, is at the other end, or is the process that is waited for. */
struct holder {
	const char *comm; /* NULL if there is none, or it is not known */
	uint32_t pid, tid;
};

/* Interned with its strings, so equal ones are equal as pointers. */
struct object {
	const char *name;
	const char *device; /* that a file lies on; may be NULL */
	struct holder holder;
	uint32_t kind; /* an enum object_kind */
	uint32_t side; /* an enum socket_side */
};

/* Copies it, with its strings. Takes NULL. */
const struct object *object_intern(struct pool *pool, const struct object *object);
/* The same, but without its holder. */
const struct object *object_intern_bare(struct pool *pool, const struct object *object);
const struct object *other_objects(struct pool *pool, enum object_kind kind);
bool is_other_objects(const struct object *object);
/* Whether it is a pipe without a path. */
bool is_anonymous_pipe(const struct object *object);
/* False for NULL, and for one that stands for many. */
bool object_is_named(const struct object *object);

const char *object_kind_name(enum object_kind kind);
/* NULL for SIDE_UNKNOWN. */
const char *socket_side_name(enum socket_side side);
