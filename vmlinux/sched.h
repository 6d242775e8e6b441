/* Tasks, their ids and their cgroups. */
#pragma once

#include "core.h"

#define TASK_RUNNING 0x0
#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_PARKED 0x40
#define TASK_DEAD 0x80
#define TASK_KILLABLE 0x102
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400
#define TASK_NEW 0x800

#define SIGKILL 9

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_WQ_WORKER 0x20
#define PF_KTHREAD 0x200000

struct mm_struct;
struct seq_file;

struct cpumask {
	unsigned long bits[1];
} CORE;

struct list_head {
	struct list_head *next, *prev;
} CORE;

struct hlist_head {
	struct hlist_node *first;
} CORE;

struct hlist_node {
	struct hlist_node *next;
} CORE;

struct upid {
	int nr;
	struct pid_namespace *ns;
} CORE;

struct pid {
	unsigned int level;
	struct hlist_head tasks[1];
	struct upid numbers[1];
} CORE;

struct kernfs_node {
	const char *name;
	struct kernfs_node *parent;
	__u64 id;
} CORE;

struct kernfs_node___rcu_parent {
	struct kernfs_node *__parent;
} CORE;

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
} CORE;

struct cgroup_root {
	int hierarchy_id;
} CORE;

struct cgroup {
	struct cgroup_subsys_state self;
	struct cgroup_root *root;
	struct kernfs_node *kn;
} CORE;

struct css_set {
	struct cgroup *dfl_cgrp;
	struct cgroup_subsys_state *subsys[1];
} CORE;

typedef struct {
	__u32 val;
} CORE kuid_t;

struct cred {
	kuid_t euid;
} CORE;

struct cfs_bandwidth {
	__u64 quota;
	int nr_throttled;
} CORE;

struct task_group {
	struct cgroup_subsys_state css;
	struct cfs_bandwidth cfs_bandwidth;
} CORE;

struct cfs_rq {
	struct task_group *tg;
	__u64 throttled_clock_pelt;
	__u64 throttled_clock_pelt_time;
	int throttle_count;
} CORE;

struct sched_entity {
	__u64 sum_exec_runtime;
	__u64 prev_sum_exec_runtime;
	struct sched_entity *parent;
	struct cfs_rq *cfs_rq;
} CORE;

struct sched_info {
	unsigned long long run_delay;
	unsigned long long last_arrival;
	unsigned long long last_queued;
} CORE;

typedef struct {
	unsigned long sig[1];
} CORE sigset_t;

struct sigpending {
	sigset_t signal;
} CORE;

struct signal_struct {
	struct sigpending shared_pending;
	int nr_threads;
	struct list_head thread_head;
} CORE;

struct task_struct {
	unsigned int __state;
	void *stack;
	unsigned int flags;
	int on_cpu; /* a single byte in newer kernels */
	int wake_cpu;
	struct sched_entity se;
	struct sched_info sched_info;
	struct mm_struct *mm;
	int exit_state;
	unsigned int in_execve : 1;
	int pid;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct completion *vfork_done;
	struct hlist_node pid_links[1];
	struct list_head children, sibling, thread_node;
	int *clear_child_tid;
	void *worker_private;
	unsigned int in_iowait : 1, in_memstall : 1;
	unsigned long nvcsw;
	unsigned long nivcsw;
	__u64 start_time;
	const struct cred *cred;
	char comm[16];
	struct fs_struct *fs;
	struct files_struct *files;
	struct nameidata *nameidata;
	struct io_uring_task *io_uring;
	struct reclaim_state *reclaim_state;
	struct signal_struct *signal;
	sigset_t blocked;
	struct sigpending pending;
	__u64 self_exec_id;
	struct css_set *cgroups;
	struct bpf_local_storage *bpf_storage;
} CORE;

struct bpf_iter_meta {
	struct seq_file *seq;
	__u64 seq_num;
} CORE;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} CORE;
