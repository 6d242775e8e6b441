#include "loader/cgroups.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "loader/path.h"

struct known_cgroup {
	uint64_t id, parent;
	char *name; /* the whole path, if there is no parent */
	const char *path; /* interned, once it has been asked for */
	bool used;
	UT_hash_handle hh;
};

static void free_cgroup(struct known_cgroup *cgroup)
{
	free(cgroup->name);
	free(cgroup);
}

static struct known_cgroup *use(struct cgroup_names *names, uint64_t id)
{
	struct known_cgroup *cgroup = hash_find(names->known, &id);

	if (cgroup)
		cgroup->used = true;
	return cgroup;
}

void cgroup_names_add_level(struct cgroup_names *names, uint64_t id, uint64_t parent,
			    const char *name)
{
	struct known_cgroup *cgroup = use(names, id);

	if (!cgroup) {
		cgroup = xnew(struct known_cgroup);
		*cgroup = (struct known_cgroup){ .id = id, .used = true };
		hash_add(names->known, id, cgroup);
	}
	free(cgroup->name);
	cgroup->name = xstrdup(name);
	cgroup->parent = parent;
	cgroup->path = NULL;
}

void cgroup_names_add(struct cgroup_names *names, const struct cgroup_record *record)
{
	autofree char *path = path_text(&record->path, record->path.size);

	cgroup_names_add_level(names, record->id, 0, path);
}

static const char *join_levels(struct cgroup_names *names, uint64_t id)
{
	autofree char *path = xstrdup("");

	for (int depth = 0; id && id != names->root_id && depth < CGROUP_MAX_DEPTH; depth++) {
		const struct known_cgroup *level = use(names, id);
		autofree char *below = path;

		if (!level)
			path = xasprintf("[cgroup %" PRIu64 "]%s", id, below);
		else if (level->parent)
			path = xasprintf("/%s%s", level->name, below);
		else
			path = xasprintf("%s%s", *level->name ? level->name : "[outside]", below);
		id = level ? level->parent : 0;
	}
	return intern(&names->paths, *path ? path : "/");
}

const char *cgroup_path(struct cgroup_names *names, uint64_t id)
{
	struct known_cgroup *cgroup = use(names, id);

	if (cgroup && !cgroup->path)
		cgroup->path = join_levels(names, id);
	return cgroup ? cgroup->path : NULL;
}

const char *cgroup_path_or_id(struct cgroup_names *names, uint64_t id)
{
	return cgroup_path(names, id) ?: join_levels(names, id);
}

uint64_t cgroup_parent(struct cgroup_names *names, uint64_t id)
{
	const struct known_cgroup *cgroup = use(names, id);

	return cgroup ? cgroup->parent : 0;
}

void cgroup_names_forget(struct cgroup_names *names)
{
	hash_sweep(names->known, used, free_cgroup);
	for (struct known_cgroup *cgroup = names->known; cgroup; cgroup = cgroup->hh.next)
		cgroup->path = NULL;
	pool_free(&names->paths);
}

void cgroup_names_free(struct cgroup_names *names)
{
	hash_free(names->known, free_cgroup);
	pool_free(&names->paths);
}
