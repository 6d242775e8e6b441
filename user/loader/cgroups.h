/*
 * The paths of cgroups, by id. BPF programs read them, since a cgroup may be gone by the time of
 * the report. A zeroed struct is an empty set.
 */
#pragma once

#include <stdint.h>

#include "abi/stacks.h"
#include "base/intern.h"

#define CGROUP_MAX_DEPTH 256

struct cgroup_names {
	struct known_cgroup *known;
	struct pool paths;
	uint64_t root_id; /* if set, paths that are put together level by level start there */
};

/* A whole path, from announce_cgroup() in bpf/lib/cgroup.h. */
void cgroup_names_add(struct cgroup_names *names, const struct cgroup_record *record);
/* One level, for programs that have no ring buffer. The top cgroup's `parent` is 0. */
void cgroup_names_add_level(struct cgroup_names *names, uint64_t id, uint64_t parent,
			    const char *name);

/*
 * NULL for an unknown id. Equal paths are equal pointers, and last until cgroup_names_forget().
 * A level that is unknown shows as "[cgroup ID]", and all above `root_id` as "[outside]".
 */
const char *cgroup_path(struct cgroup_names *names, uint64_t id);
/* The same, but "[cgroup ID]" for an unknown id. */
const char *cgroup_path_or_id(struct cgroup_names *names, uint64_t id);
/* 0 unless it came from cgroup_names_add_level(). */
uint64_t cgroup_parent(struct cgroup_names *names, uint64_t id);

/* Drops those that were neither added nor asked for since the last call. */
void cgroup_names_forget(struct cgroup_names *names);
void cgroup_names_free(struct cgroup_names *names);
