/* Files and their paths. */
#pragma once

#include "core.h"

#define OVERLAYFS_SUPER_MAGIC 0x794c7630
#define HUGETLBFS_MAGIC 0x958458f6
#define ANON_INODE_FS_MAGIC 0x09041934
#define PID_FS_MAGIC 0x50494446
#define PIPEFS_MAGIC 0x50495045
#define I_CTIME_QUERIED (1U << 31) /* a flag that newer kernels keep in i_ctime_nsec */

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define S_IFDIR 0040000
#define S_IFCHR 0020000
#define S_IFIFO 0010000

struct super_block {
	struct block_device *s_bdev;
	char s_id[32];
	__u32 s_dev;
	unsigned long s_magic;
} CORE;

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
} CORE;

struct inode {
	unsigned short i_mode;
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
	__u64 hash_len;
} CORE;

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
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

struct address_space {
	struct inode *host;
} CORE;

struct file {
	struct path f_path;
	struct inode *f_inode;
	struct address_space *f_mapping;
	void *private_data;
} CORE;

struct backing_file {
	struct path user_path;
} CORE;

struct fs_struct {
	struct path root, pwd;
} CORE;

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
} CORE;

struct filename {
	const char *name;
} CORE;

struct nameidata {
	struct filename *name;
	int dfd;
} CORE;

struct files_struct {
	struct {
		int counter;
	} CORE count;
	struct fdtable *fdt;
} CORE;

struct kobject {
	const char *name;
} CORE;

struct device {
	struct kobject kobj;
} CORE;

struct block_device {
	__u32 bd_dev;
	struct device bd_device;
} CORE;

struct bdev_inode {
	struct block_device bdev;
	struct inode vfs_inode;
} CORE;
