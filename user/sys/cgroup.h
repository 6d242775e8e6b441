/* Control groups: version 2, and the CPU limits of version 1. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Opens the directory of a cgroup named by its place in the file system, or by its path from the
 * root of the hierarchy as in /proc/PID/cgroup. Returns the descriptor.
 */
int cgroup_open(const char *path, uint64_t *id);

/*
 * The file that holds the CPU limit of the cgroup at `path` from the root of its hierarchy. Where
 * we cannot see it, as from another cgroup namespace, this is its usual place. The caller frees it.
 */
char *cgroup_cpu_limit_file(const char *path, bool v1);

/* What a cgroup's path tells of its owner. Fields are empty where it does not. */
struct cgroup_owner {
	char container_id[65];
	char pod_uid[37];
	char unit[256];
};

void cgroup_owner_of(const char *path, struct cgroup_owner *owner);
