#include "out/object_words.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/util.h"

static const char *const others[OBJECT_KINDS] = {
	[OBJECT_FILE] = "other files",	   [OBJECT_DEVICE] = "other devices",
	[OBJECT_SOCKET] = "other sockets", [OBJECT_PIPE] = "other pipes",
	[OBJECT_LOCK] = "other locks",	   [OBJECT_PROCESS] = "other processes",
	[OBJECT_CGROUP] = "other cgroups",
};

char *object_frame(const struct object *object)
{
	if (streq(object->name, SEVERAL_OBJECTS))
		return xstrdup(object->name);
	return xasprintf("[%s]", is_other_objects(object) ? others[object->kind] : object->name);
}

static const char *words_before(const struct object *object)
{
	if (object->kind == OBJECT_DEVICE)
		return "the device ";
	if (object->kind == OBJECT_CGROUP)
		return "memory under the limit of cgroup ";
	if (object->kind == OBJECT_PROCESS)
		return "the end of ";
	if (object->kind == OBJECT_LOCK && object->name[0] == '/')
		return "a lock on ";
	if (object->kind == OBJECT_LOCK && after_prefix(object->name, "0x"))
		return "the futex at ";
	if (object->side == SIDE_SERVER)
		return "a client on ";
	return object->side == SIDE_LISTENER ? "a caller at " : "";
}

char *object_words(const struct object *object)
{
	if (is_other_objects(object))
		return xstrdup(others[object->kind]);
	return xasprintf("%s%s%s%s", words_before(object), object->name,
			 object->device ? " on " : "", object->device ?: "");
}

char *holder_words(const struct object *object)
{
	const struct holder *holder = object ? &object->holder : NULL;
	autofree char *ids = NULL;

	if (!holder || !holder->comm)
		return xstrdup("");
	if (!holder->pid)
		ids = xstrdup("");
	else if (holder->tid == holder->pid)
		ids = xasprintf(" (pid %" PRIu32 ")", holder->pid);
	else
		ids = xasprintf(" (pid %" PRIu32 ", tid %" PRIu32 ")", holder->pid, holder->tid);
	if (object->kind == OBJECT_PROCESS)
		return take_ptr(ids);
	if (object->kind == OBJECT_LOCK)
		return xasprintf(", held by %s%s", holder->comm, ids);
	return xasprintf(", with %s%s at the other end", holder->comm, ids);
}

char *awaited_words(enum wait_kind kind, const struct object *object)
{
	autofree char *words = NULL;

	if (!object || streq(object->name, SEVERAL_OBJECTS))
		return xstrdup(wait_kind_words(kind));
	words = object_words(object);
	return xasprintf("%s%s",
			 kind == WAIT_PAGE_FAULT && object->kind == OBJECT_FILE ? "a page of " : "",
			 words);
}
