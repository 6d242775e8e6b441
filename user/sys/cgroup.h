/* Control groups, version 2. */
#pragma once

#include <stdint.h>

/*
 * Opens the directory of a cgroup named by its place in the file system, or by its path from the
 * root of the hierarchy as in /proc/PID/cgroup. Returns the descriptor.
 */
int cgroup_open(const char *path, uint64_t *id);

/* What a cgroup's path tells of its owner. Fields are empty where it does not. */
struct cgroup_owner {
	char container_id[65];
	char pod_uid[37];
	char unit[256];
};

void cgroup_owner_of(const char *path, struct cgroup_owner *owner);
