/* Files, by their paths, and block devices. */
#pragma once

#include "objects/search.h"

struct path_hashing {
	__u64 dentry, mount, hash;
};

/* The kernel has a hash of each name already. */
static long hash_path_step(__u32 index, struct path_hashing *walk)
{
	const struct dentry *dentry = (const void *)walk->dentry;
	const struct mount *mount = (const void *)walk->mount;

	if (dentry == READ_MEMBER(mount, mnt.mnt_root)) {
		walk->mount = (__u64)READ_MEMBER(mount, mnt_parent);
		walk->dentry = (__u64)READ_MEMBER(mount, mnt_mountpoint);
		return walk->mount == (__u64)mount;
	}
	walk->hash = mix(walk->hash, READ_MEMBER(dentry, d_name.hash_len));
	walk->dentry = (__u64)READ_MEMBER(dentry, d_parent);
	if (walk->dentry != (__u64)dentry)
		return 0;
	/* A file in no directory, such as a memfd, has a name without a hash. */
	walk->hash = mix(walk->hash, READ_MEMBER(READ_MEMBER(dentry, d_inode), i_ino));
	return 1;
}

/* Of the struct path at `address`, as the sleeper sees it. A rename anywhere along it changes it.
 */
__noinline __u64 hash_path(struct object_search *search, __u64 address)
{
	const struct path *path = (const void *)address;
	struct path_hashing walk = {
		.dentry = (__u64)READ_MEMBER(path, dentry),
		.mount = (__u64)mount_of(READ_MEMBER(path, mnt)),
	};
	const struct task_struct *task;

	if (!search)
		return 0;
	task = searched_task(search);
	walk.hash = mix(walk.mount, (__u64)READ_MEMBER(READ_MEMBER(task, fs), root.dentry));
	bpf_loop(MAX_PATH_STEPS, hash_path_step, &walk, 0);
	return walk.hash;
}

/* Puts the struct path at `address` into the record, with its device. */
__noinline int describe_path(struct object_search *search, __u64 address)
{
	const struct path *path = (const void *)address;
	const struct super_block *filesystem = BPF_CORE_READ(path, dentry, d_sb);

	if (!search)
		return 0;
	search->record.facts.form = NAME_PATH;
	read_path(&search->record.path, path, searched_task(search));
	if (BPF_CORE_READ(filesystem, s_bdev))
		BPF_CORE_READ_STR_INTO(&search->record.facts.device, filesystem, s_id);
	return 0;
}

/* An object of any kind that goes by the path of a struct file. */
static __always_inline void name_by_path(struct object_search *search, enum object_kind kind,
					 __u64 file)
{
	__u64 path = (__u64)visible_path((const void *)file);

	if (is_new_object(search, kind, hash_path(search, path))) {
		describe_path(search, path);
		announce_object(search);
	}
}

static __always_inline void name_block_device(struct object_search *search, const struct file *file)
{
	const struct bdev_inode *both = (const void *)BPF_CORE_READ(file, f_mapping, host) -
					bpf_core_field_offset(struct bdev_inode, vfs_inode);
	const char *name = BPF_CORE_READ(both, bdev.bd_device.kobj.name);

	if (name && is_new_object(search, OBJECT_DEVICE,
				  mix((__u64)name, BPF_CORE_READ(both, bdev.bd_dev)))) {
		bpf_probe_read_kernel_str(search->record.text, OBJECT_TEXT_SIZE, name);
		announce_object(search);
	}
}
