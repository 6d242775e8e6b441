#include "model/object.h"

#include "base/util.h"

_Static_assert(sizeof(struct object) == 40, "padding would split equal objects");

static const char *intern_if_any(struct pool *pool, const char *text)
{
	return text ? intern(pool, text) : NULL;
}

const struct object *object_intern(struct pool *pool, const struct object *object)
{
	struct object copy;

	if (!object)
		return NULL;
	copy = *object;
	copy.name = intern(pool, object->name);
	copy.device = intern_if_any(pool, object->device);
	copy.holder.comm = intern_if_any(pool, object->holder.comm);
	return intern_bytes(pool, &copy, sizeof(copy));
}

const struct object *object_intern_bare(struct pool *pool, const struct object *object)
{
	if (!object)
		return NULL;
	return object_intern(pool, &(struct object){ .name = object->name,
						     .device = object->device,
						     .kind = object->kind,
						     .side = object->side });
}

const struct object *other_objects(struct pool *pool, enum object_kind kind)
{
	return object_intern(pool, &(struct object){ .name = OTHER_OBJECTS, .kind = kind });
}

bool is_other_objects(const struct object *object)
{
	return streq(object->name, OTHER_OBJECTS);
}

bool is_anonymous_pipe(const struct object *object)
{
	return object->kind == OBJECT_PIPE && object->name[0] != '/';
}

bool object_is_named(const struct object *object)
{
	return object && !is_other_objects(object) && !streq(object->name, SEVERAL_OBJECTS);
}

const char *object_kind_name(enum object_kind kind)
{
	static const char *const names[OBJECT_KINDS] = {
		[OBJECT_NONE] = "none",	      [OBJECT_FILE] = "file",
		[OBJECT_DEVICE] = "device",   [OBJECT_SOCKET] = "socket",
		[OBJECT_PIPE] = "pipe",	      [OBJECT_LOCK] = "lock",
		[OBJECT_PROCESS] = "process", [OBJECT_CGROUP] = "cgroup",
	};

	return names[kind];
}

const char *socket_side_name(enum socket_side side)
{
	static const char *const names[] = {
		[SIDE_CLIENT] = "client", [SIDE_SERVER] = "server", [SIDE_LISTENER] = "listener"
	};

	return names[side];
}
