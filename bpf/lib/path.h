/* Paths of files and cgroups, read name by name: bpf_d_path is not allowed in tracepoints. */
#pragma once

#include "abi/stacks.h"
#include "fs.h"
#include "lib/loss.h"
#include "sched.h"

#define MAX_PATH_STEPS 128

struct path_walk {
	struct reversed_path *path;
	__u64 node; /* a dentry or a kernfs node */
	__u64 mount;
	__u64 root_dentry, root_mount;
};

static __always_inline long append_name(struct reversed_path *path, const void *name)
{
	__u32 used = path->size;
	long length;

	if (used >= MAX_PATH_BYTES) {
		count_loss(LOSS_PATH_CUT);
		return 1;
	}
	length = bpf_probe_read_kernel_str(path->names + bounded(used, MAX_PATH_BYTES),
					   MAX_NAME_BYTES, name);
	if (length <= 0)
		return 1;
	path->size = used + length;
	return 0;
}

static __always_inline void climb(struct path_walk *walk, void *step)
{
	walk->path->size = walk->path->size_in_root = 0;
	if (bpf_loop(MAX_PATH_STEPS, step, walk, 0) == MAX_PATH_STEPS)
		count_loss(LOSS_PATH_CUT);
}

static __always_inline struct mount *mount_of(const struct vfsmount *inner)
{
	return (void *)inner - bpf_core_field_offset(struct mount, mnt);
}

static long climb_dentry(__u32 index, struct path_walk *walk)
{
	struct dentry *dentry = (void *)walk->node;
	struct mount *mount = (void *)walk->mount;

	if (walk->node == walk->root_dentry && walk->mount == walk->root_mount)
		walk->path->size_in_root = walk->path->size;
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->mount = (__u64)BPF_CORE_READ(mount, mnt_parent);
		walk->node = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		return walk->mount == (__u64)mount;
	}
	walk->node = (__u64)BPF_CORE_READ(dentry, d_parent);
	return append_name(walk->path, BPF_CORE_READ(dentry, d_name.name)) ||
	       walk->node == (__u64)dentry;
}

/*
 * A file mapped through overlayfs is the one underneath, on a mount that belongs to no namespace.
 * Newer kernels keep the path that the user knows beside it.
 */
static __always_inline const struct path *visible_path(const struct file *file)
{
	const struct mount *mount = mount_of(BPF_CORE_READ(file, f_path.mnt));
	const struct backing_file *backing = (const void *)file;
	const struct path *outer;

	if (!bpf_core_field_exists(backing->user_path) || BPF_CORE_READ(mount, mnt_parent) != mount)
		return &file->f_path;
	outer = &backing->user_path;
	if ((long)BPF_CORE_READ(mount, mnt_ns) == -22 /* MNT_NS_INTERNAL */ &&
	    BPF_CORE_READ(outer, mnt, mnt_sb, s_magic) == OVERLAYFS_SUPER_MAGIC &&
	    BPF_CORE_READ(outer, dentry, d_sb, s_magic) == OVERLAYFS_SUPER_MAGIC)
		return outer;
	return &file->f_path;
}

/* From the root of the mount namespace, noting where `task`'s own root lies on the way. */
static __always_inline void read_path(struct reversed_path *to, const struct path *path,
				      const struct task_struct *task)
{
	const struct fs_struct *fs = BPF_CORE_READ(task, fs);
	struct path_walk walk = {
		.path = to,
		.node = (__u64)BPF_CORE_READ(path, dentry),
		.mount = (__u64)mount_of(BPF_CORE_READ(path, mnt)),
		.root_dentry = (__u64)BPF_CORE_READ(fs, root.dentry),
		.root_mount = (__u64)mount_of(BPF_CORE_READ(fs, root.mnt)),
	};

	climb(&walk, climb_dentry);
}

static __always_inline void read_file_path(struct reversed_path *to, const struct file *file,
					   const struct task_struct *task)
{
	read_path(to, visible_path(file), task);
}

static long climb_kernfs(__u32 index, struct path_walk *walk)
{
	struct kernfs_node *node = (void *)walk->node;

	if (bpf_core_field_exists(node->parent))
		walk->node = (__u64)BPF_CORE_READ(node, parent);
	else
		walk->node =
			(__u64)BPF_CORE_READ((struct kernfs_node___rcu_parent *)node, __parent);
	return !walk->node || append_name(walk->path, BPF_CORE_READ(node, name));
}

static __always_inline void read_cgroup_path(struct reversed_path *to, __u64 kernfs_node)
{
	struct path_walk walk = { .path = to, .node = kernfs_node };

	climb(&walk, climb_kernfs);
}
