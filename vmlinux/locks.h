/* Locks and pipes, and what leads to their holders. */
#pragma once

#include "fs.h"
#include "waitqueue.h"

#define FL_POSIX 1
#define FL_OFDLCK 1024
#define FMODE_READ 1
#define FMODE_WRITE 2

typedef struct {
	__s64 counter;
} CORE atomic64_t;

struct xa_node {
	unsigned char shift;
	void *slots[64];
} CORE;

struct pid_namespace {
	struct {
		struct {
			void *xa_head;
		} CORE idr_rt;
	} CORE idr;
} CORE;

/* Before Linux 6.9, these were members of struct file_lock itself. */
struct file_lock_core {
	struct file_lock_core *flc_blocker;
	void *flc_owner;
	unsigned int flc_flags;
	int flc_pid;
	struct wait_queue_head flc_wait;
	struct file *flc_file;
} CORE;

struct file_lock {
	struct file_lock *fl_blocker;
	void *fl_owner;
	unsigned int fl_flags;
	unsigned int fl_pid;
	struct wait_queue_head fl_wait;
	struct file *fl_file;
} CORE;

struct wait_queue_head___list {
	struct list_head head;
} CORE;

/* Newer kernels point to the first waiter, and have no wait_list. */
struct mutex {
	atomic64_t owner;
	struct list_head wait_list;
} CORE;

struct rw_semaphore {
	atomic64_t count, owner;
	struct list_head wait_list;
} CORE;

/* An rwsem_waiter starts in the same way. */
struct mutex_waiter {
	struct list_head list;
	struct task_struct *task;
} CORE;

struct task_struct___locks {
	struct mutex *blocked_on;
	unsigned long blocker;
	struct sighand_struct *sighand;
} CORE;

struct sighand_struct {
	struct k_sigaction {
		struct {
			void *sa_handler;
		} CORE sa;
	} CORE action[64];
} CORE;

struct pipe_inode_info {
	unsigned int readers, writers;
} CORE;

struct inode___locks {
	struct address_space *i_mapping;
	struct rw_semaphore i_rwsem;
	struct hlist_head i_dentry;
	struct file_lock_context *i_flctx;
} CORE;

struct dentry___locks {
	struct hlist_node d_alias;
} CORE;

struct dentry___alias_in_union {
	union {
		struct hlist_node d_alias;
	} CORE d_u;
} CORE;

struct file___locks {
	unsigned int f_mode;
	struct mutex f_pos_lock;
	atomic64_t f_count;
	struct {
		atomic64_t refcnt; /* one less than the references */
	} CORE f_ref;
} CORE;

struct mm_struct___locks {
	struct rw_semaphore mmap_lock;
} CORE;

struct bpf_iter__task_file {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	struct file *file;
} CORE;
