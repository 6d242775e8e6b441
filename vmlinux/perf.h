/* Perf events, their contexts, and the files that stand for them. */
#pragma once

#include <linux/perf_event.h>

#include "sched.h"

/* The states below EXIT, which have been renumbered, all mean that it is going away. */
enum perf_event_state {
	PERF_EVENT_STATE_EXIT = -3,
	PERF_EVENT_STATE_ERROR,
	PERF_EVENT_STATE_OFF,
	PERF_EVENT_STATE_INACTIVE,
	PERF_EVENT_STATE_ACTIVE,
};

#define PERF_EV_CAP_SOFTWARE 0x1
#define PERF_HES_STOPPED 0x1
#define MAX_INTERRUPTS (~0ULL)
#define TASK_TOMBSTONE ((void *)-1L)
#define ANON_INODE_FS_MAGIC 0x09041934

struct list_head___perf {
	struct list_head___perf *next;
} CORE;

/* Only its address is taken: every architecture wraps the one word differently. */
typedef struct {
	long word;
} local64_t;

struct pmu {
	const char *name;
} CORE;

struct hw_perf_event {
	int idx;
	struct task_struct *target;
	int state;
	__u64 interrupts;
} CORE;

struct perf_event_context {
	struct list_head___perf event_list;
	int is_active;
	__u64 time;
	__u64 timestamp;
} CORE;

struct perf_time_ctx {
	__u64 time;
	__u64 stamp;
} CORE;

struct perf_event_context___time_ctx {
	struct perf_time_ctx time;
} CORE;

struct perf_event {
	struct list_head___perf event_entry;
	int event_caps;
	int group_caps;
	struct perf_event *group_leader;
	struct pmu *pmu;
	enum perf_event_state state;
	local64_t count;
	__u64 total_time_enabled;
	__u64 total_time_running;
	__u64 tstamp;
	struct perf_event_attr attr;
	struct hw_perf_event hw;
	struct perf_event_context *ctx;
	local64_t child_total_time_enabled;
	local64_t child_total_time_running;
	struct list_head___perf child_list;
	struct perf_event *parent;
	int oncpu;
	int cpu;
	struct task_struct *owner;
	struct perf_buffer *rb;
	__u64 id;
	struct perf_cgroup *cgrp;
} CORE;

struct sched_info___perf {
	unsigned long long last_arrival;
} CORE;

struct task_struct___perf {
	struct sched_info___perf sched_info;
} CORE;

struct qstr___perf {
	const unsigned char *name;
} CORE;

struct super_block___perf {
	unsigned long s_magic;
} CORE;

struct dentry___perf {
	struct qstr___perf d_name;
	struct super_block___perf *d_sb;
} CORE;

struct path___perf {
	struct dentry___perf *dentry;
} CORE;

struct file___perf {
	struct path___perf f_path;
	void *private_data;
} CORE;

struct bpf_iter__task_file___perf {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	struct file___perf *file;
} CORE;

/* A map of perf events, and what each of its slots points to. */
struct bpf_array___perf {
	void *ptrs[0];
} CORE;

struct bpf_event_entry___perf {
	struct perf_event *event;
} CORE;
