/* Tells the loader the path of each cgroup, once. */
#pragma once

#include "lib/announce.h"
#include "lib/path.h"

/* `record` is scratch space. Returns whether the loader knows the cgroup now. */
__noinline int announce_cgroup(struct cgroup_record *record, __u64 id, __u64 kernfs_node)
{
	if (!record)
		return false;
	if (!needs_announcing(mix(RECORD_CGROUP, id)))
		return true;
	record->header.kind = RECORD_CGROUP;
	record->id = id;
	read_cgroup_path(&record->path, kernfs_node);
	return announce(mix(RECORD_CGROUP, id), record,
			filled_size(record, path.names, record->path.size), false);
}
