/* Where a file lies, and what a user calls that place. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct file_place {
	uint64_t device; /* tells file systems apart */
	uint64_t mount; /* as in /proc/PID/mountinfo; 0 if unknown */
	uint64_t inode;
};

/* The mount point, as we or else process `pid` see it, or else the device. The caller frees it. */
char *mount_name(const struct file_place *place, pid_t pid);
/* Whether it is a FUSE mount in our namespace, without a block device behind it. */
bool mount_is_own_fuse(const struct file_place *place);
