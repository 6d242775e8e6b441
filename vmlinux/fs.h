/* Files and their paths. */
#pragma once

#include "core.h"

#define OVERLAYFS_SUPER_MAGIC 0x794c7630
#define HUGETLBFS_MAGIC 0x958458f6
#define I_CTIME_QUERIED (1U << 31) /* a flag that newer kernels keep in i_ctime_nsec */

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
} CORE;

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
} CORE;

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	__s64 i_size;
	__s64 i_mtime_sec, i_ctime_sec;
	__u32 i_mtime_nsec, i_ctime_nsec;
	__u32 i_generation;
} CORE;

struct inode___timespec {
	struct timespec64 i_mtime, i_ctime;
} CORE;

struct inode___private_timespec {
	struct timespec64 __i_mtime, __i_ctime;
} CORE;

struct qstr {
	const unsigned char *name;
} CORE;

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct super_block *d_sb;
} CORE;

struct vfsmount {
	struct dentry *mnt_root;
	struct super_block *mnt_sb;
} CORE;

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	struct mnt_namespace *mnt_ns;
} CORE;

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
} CORE;

struct file {
	struct path f_path;
	struct inode *f_inode;
} CORE;

struct backing_file {
	struct path user_path;
} CORE;

struct fs_struct {
	struct path root;
} CORE;
