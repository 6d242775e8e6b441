#include "agent/push/containers.h"

#include <dirent.h>
#include <jansson.h>
#include <limits.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/util.h"

/* POD_NAMESPACE_CONTAINER-ID.log, each a link into /var/log/pods/NAMESPACE_POD_UID/. */
#define KUBELET_LINKS "/var/log/containers"
#define DOCKER_FILE "/var/lib/docker/containers/%s/config.v2.json"
#define PODMAN_FILE "/var/lib/containers/storage/overlay-containers/containers.json"

/* A container by its id, or a pod by its UID. */
struct known_container {
	char id[sizeof(((struct cgroup_owner *)0)->container_id)];
	struct container_names names;
	bool used;
	UT_hash_handle hh;
};

DEFINE_CLEANUP(DIR *, closedir)

static struct known_container *find(const struct containers *self, const char *id)
{
	struct known_container *known;

	HASH_FIND_STR(self->known, id, known);
	return known;
}

static char *copy_if_any(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

static void add(struct containers *self, const char *id, const char *container, const char *pod,
		const char *namespace)
{
	struct known_container *known;

	if (!id || !*id || strlen(id) >= sizeof(known->id) || find(self, id))
		return;
	known = xnew(struct known_container);
	memcpy(known->id, id, strlen(id));
	known->names = (struct container_names){ copy_if_any(container), copy_if_any(pod),
						 copy_if_any(namespace) };
	HASH_ADD_STR(self->known, id, known);
}

/* No name in Kubernetes has an underscore. */
static void add_link(struct containers *self, DIR *directory, const char *name)
{
	autofree char *copy = xstrdup(name);
	char *rest = copy, *pod = strsep(&rest, "_"), *namespace = strsep(&rest, "_");
	char *id = rest ? strrchr(rest, '-') : NULL, target[PATH_MAX] = "", *uid;

	if (!id || !has_suffix(id, ".log"))
		return;
	*id++ = '\0';
	*strrchr(id, '.') = '\0';
	add(self, id, rest, pod, namespace);
	uid = readlinkat(dirfd(directory), name, target, sizeof(target) - 1) > 0 ?
		      strrchr(target, '_') :
		      NULL;
	if (uid) {
		*strchrnul(uid, '/') = '\0';
		add(self, uid + 1, NULL, pod, namespace);
	}
}

static void list_all(struct containers *self)
{
	cleanup_with(closedir_at) DIR *directory = opendir(KUBELET_LINKS);
	json_auto_t *of_podman = json_load_file(PODMAN_FILE, 0, NULL);
	const json_t *container;
	size_t index;

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		add_link(self, directory, entry->d_name);
	json_array_foreach(of_podman, index, container)
		add(self, json_string_value(json_object_get(container, "id")),
		    json_string_value(json_array_get(json_object_get(container, "names"), 0)), NULL,
		    NULL);
	self->listed = true;
}

static void ask_docker(struct containers *self, const char *id)
{
	autofree char *path = xasprintf(DOCKER_FILE, id);
	json_auto_t *config = json_load_file(path, 0, NULL);
	const char *name = json_string_value(json_object_get(config, "Name"));

	if (name)
		add(self, id, name + (*name == '/'), NULL, NULL);
}

/* A pod's own sandbox has no link, and is known by the pod. */
struct container_names containers_find(struct containers *self, const struct cgroup_owner *owner)
{
	struct known_container *known;

	if (!*owner->container_id && !*owner->pod_uid)
		return (struct container_names){};
	if (!self->listed &&
	    !find(self, *owner->container_id ? owner->container_id : owner->pod_uid))
		list_all(self);
	if (*owner->container_id && !*owner->pod_uid && !find(self, owner->container_id))
		ask_docker(self, owner->container_id);
	known = find(self, owner->container_id) ?: find(self, owner->pod_uid);
	if (!known)
		return (struct container_names){};
	known->used = true;
	return known->names;
}

static void known_free(struct known_container *known)
{
	free(known->names.container);
	free(known->names.pod);
	free(known->names.namespace);
	free(known);
}

void containers_sweep(struct containers *self)
{
	hash_sweep(self->known, used, known_free);
	self->listed = false;
}

void containers_free(struct containers *self)
{
	hash_free(self->known, known_free);
}
