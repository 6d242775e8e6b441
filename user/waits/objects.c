#include "waits/objects.h"

#include <arpa/inet.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/util.h"
#include "loader/path.h"

struct known_object {
	uint64_t id;
	struct object_facts facts;
	char *name;
	bool used;
	UT_hash_handle hh;
};

static void free_object(struct known_object *object)
{
	free(object->name);
	free(object);
}

/* A file outside the process's root goes by its path in the mount namespace. */
static char *name_of_path(const struct reversed_path *path)
{
	return path_text(path, path->size_in_root ?: path->size);
}

static char *name_of_lookup(const struct object_record *record)
{
	autofree char *directory = name_of_path(&record->path);
	const char *rest = record->text;

	if (rest[0] == '/')
		return xstrdup(rest);
	while (after_prefix(rest, "./"))
		rest += 2;
	return xasprintf("%s/%s", streq(directory, "/") ? "" : directory, rest);
}

/* An IPv4 peer reads the same whichever kind of socket it reached. */
static char *name_of_inet(const struct inet_name *inet)
{
	const char *protocol = inet->protocol == IPPROTO_UDP ? "udp" : "tcp";
	char address[INET6_ADDRSTRLEN] = "", port[sizeof(":65535")] = "";
	struct in6_addr wide;

	memcpy(&wide, inet->address, sizeof(wide));
	if (inet->port)
		snprintf(port, sizeof(port), ":%u", inet->port);
	if (inet->family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(&wide)) {
		inet_ntop(AF_INET6, &wide, address, sizeof(address));
		return xasprintf("%s [%s]%s", protocol, address, port);
	}
	inet_ntop(AF_INET, &wide.s6_addr32[inet->family == AF_INET ? 0 : 3], address,
		  sizeof(address));
	return xasprintf("%s %s%s", protocol, address, port);
}

/* An abstract name starts with a NUL and may have more. As in ss, each shows as @. */
static char *name_of_unix(const struct object_record *record)
{
	char path[OBJECT_TEXT_SIZE] = "";
	size_t length = MIN(record->facts.number, sizeof(path) - 1);

	if (!length)
		return xstrdup("unix [unnamed]");
	for (size_t i = 0; i < length; i++)
		path[i] = (char)(record->text[i] ?: record->text[0] ? '\0' : '@');
	return xasprintf("unix %s", path);
}

static char *name_of(const struct object_record *record)
{
	switch (record->facts.form) {
	case NAME_PATH:
		return name_of_path(&record->path);
	case NAME_LOOKUP:
		return name_of_lookup(record);
	case NAME_ANONYMOUS:
		return xasprintf("anon_inode:%s", record->text);
	case NAME_INET:
		return name_of_inet(&record->facts.inet);
	case NAME_UNIX:
		return name_of_unix(record);
	case NAME_PIPE:
		return xasprintf("pipe:[%llu]", record->facts.number);
	case NAME_VARIABLE:
		return xasprintf("%#llx", record->facts.number);
	case NAME_GIL:
		return xstrdup("GIL");
	case NAME_MONITOR:
		return xasprintf("monitor %#llx", record->facts.number);
	case NAME_KERNEL_MUTEX:
		return xstrdup(after_prefix(record->text, "0x") ? "[kernel mutex]" : record->text);
	case NAME_KERNEL_RWSEM:
		return xstrdup(after_prefix(record->text, "0x") ? "[kernel rwsem]" : record->text);
	default:
		return xstrdup(record->text);
	}
}

static struct known_object *use(struct object_names *names, uint64_t id)
{
	struct known_object *object = id ? hash_find(names->known, &id) : NULL;

	if (object)
		object->used = true;
	return object;
}

void object_names_add(struct object_names *names, const struct object_record *record)
{
	struct known_object *object;

	if (use(names, record->id))
		return;
	object = xnew(struct known_object);
	*object = (struct known_object){
		.id = record->id, .facts = record->facts, .name = name_of(record), .used = true
	};
	hash_add(names->known, id, object);
	names->added++;
}

/* Not before the name is needed, as it may take the reading of a symbol table. */
static void find_symbol(struct object_names *names, struct known_object *object)
{
	struct variable_place *place = &object->facts.variable;
	char *symbol;

	if (!place->image || !images_knows(names->images, place->image))
		return;
	symbol = images_variable(names->images, place);
	place->image = 0;
	if (!symbol)
		return;
	free(object->name);
	object->name = symbol;
}

const struct object *object_names_find(struct object_names *names, uint64_t id,
				       struct object *object)
{
	struct known_object *known = use(names, id);
	const struct object_facts *facts;

	*object = (struct object){ .name = OTHER_OBJECTS, .kind = id };
	if (!known)
		return is_unnamed_object(id) ? object : NULL;
	find_symbol(names, known);
	facts = &known->facts;
	*object = (struct object){ .name = known->name,
				   .device = facts->device[0] && facts->kind != OBJECT_LOCK ?
						     facts->device :
						     NULL,
				   .kind = facts->kind,
				   .side = facts->side };
	if (facts->holder_tid)
		object->holder =
			(struct holder){ facts->holder_comm, facts->holder_pid, facts->holder_tid };
	return object;
}

const struct object *object_named(struct object_names *names, uint64_t id, struct pool *pool)
{
	struct object object;

	return object_intern(pool, object_names_find(names, id, &object));
}

void object_names_keep(struct object_names *names, uint64_t id)
{
	use(names, id);
}

void object_names_forget(struct object_names *names)
{
	hash_sweep(names->known, used, free_object);
	names->added = 0;
}

void object_names_free(struct object_names *names)
{
	hash_free(names->known, free_object);
}
