/* The names of containers and pods, from the files that their runtimes leave on the host. */
#pragma once

#include "sys/cgroup.h"

/* Each is NULL if it is not known. */
struct container_names {
	char *container, *pod, *namespace;
};

/* An empty one is all zeroes. */
struct containers {
	struct known_container *known;
	bool listed; /* the files of all have been read since the last sweep */
};

/* They last until the next sweep. */
struct container_names containers_find(struct containers *self, const struct cgroup_owner *owner);
/* Forgets those that were not asked for since the last call. */
void containers_sweep(struct containers *self);
void containers_free(struct containers *self);
