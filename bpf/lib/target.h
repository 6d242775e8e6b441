/*
 * The filter behind -p, -t, --comm, --cgroup and COMMAND.
 *
 * It shares one task storage with its includer, so that a thread costs a single look-up. Before
 * including it, include lib/target_mark.h and define
 *
 *	struct thread { struct target_mark mark; ... };
 *
 * Ids are turned into marks once, by an iterator, and marks are passed on at fork. So no child is
 * missed, and neither an exec nor the reuse of a pid confuses the filter.
 */
#pragma once

#include "abi/target.h"
#include "lib/loss.h"
#include "lib/observer.h"
#include "lib/target_mark.h"

#define MAX_ANCESTORS 4096
#define MAX_CGROUP_DEPTH 32

const volatile struct target_config target = {};

DEFINE_MAP(target_ids, BPF_MAP_TYPE_HASH, 1, struct target_id, __u8);

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

/* The state of a thread that is traced or once was; NULL for all others. */
static __always_inline struct thread *known_thread(struct task_struct *task)
{
	return task->bpf_storage ? bpf_task_storage_get(&threads, task, NULL, 0) : NULL;
}

static __always_inline struct thread *create_thread(struct task_struct *task)
{
	struct thread *thread =
		bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!thread)
		count_loss(LOSS_NO_THREAD_STATE);
	return thread;
}

static __always_inline bool has_target_name(const struct task_struct *task)
{
	__u64 words[COMM_SIZE / 8];

	bpf_core_read(words, sizeof(words), &task->comm);
	return !(((words[0] & target.comm_mask[0]) ^ target.comm_words[0]) |
		 ((words[1] & target.comm_mask[1]) ^ target.comm_words[1]));
}

static __always_inline bool in_target_cgroup(struct task_struct *task)
{
	struct cgroup_subsys_state *level = &task->cgroups->dfl_cgrp->self;

	for (int i = 0; i < MAX_CGROUP_DEPTH && level; i++, level = level->parent)
		if (level->cgroup->kn->id == target.cgroup_id)
			return true;
	return level && count_loss(LOSS_TARGET_TOO_DEEP);
}

/* Not an idle task, neither the loader nor its reader, and inside the loader's pid namespace. */
static __always_inline bool is_observable(struct task_struct *task)
{
	__u32 pid;

	if (!task->pid || task->tgid == observer.tgid)
		return false;
	pid = observer.level ? observed_pid(task) : task->tgid;
	return pid && pid != observer.reader;
}

/* The state of a thread that is traced now, created if need be; NULL for all others. */
static __always_inline struct thread *target_thread(struct task_struct *task)
{
	struct thread *thread = known_thread(task);

	if (target.by_id && !(thread && thread->mark.listed))
		return NULL;
	if (target.cgroup_id && !in_target_cgroup(task))
		return NULL;
	if (target.by_comm && !(thread && thread->mark.of_named) && !has_target_name(task) &&
	    !has_target_name(task->group_leader))
		return NULL;
	if (thread)
		return thread;
	return is_observable(task) ? create_thread(task) : NULL;
}

static __always_inline bool is_listed(__u32 id, enum target_kind kind)
{
	return bpf_map_lookup_elem(&target_ids, &(struct target_id){ id, kind });
}

struct lineage {
	const struct task_struct *task;
	struct target_mark mark;
};

static long mark_from_parent(__u32 index, struct lineage *lineage)
{
	const struct task_struct *child = lineage->task;
	const struct task_struct *parent = BPF_CORE_READ(child, real_parent, group_leader);
	__u32 pid = observed_tid(parent);

	if (!pid)
		return 1;
	if (is_listed(pid, TARGET_PROCESS))
		lineage->mark.listed = true;
	if (target.by_comm && has_target_name(parent))
		lineage->mark.of_named = true;
	lineage->task = parent;
	return 0;
}

/* Marks a thread that existed before the trace. */
static __always_inline void enrol(struct task_struct *task)
{
	struct lineage lineage = { .task = task };
	struct target_mark *mark = &lineage.mark;
	__u32 pid = observed_pid(task);
	struct thread *thread;

	if (!is_observable(task))
		return;
	if (target.inherit &&
	    bpf_loop(MAX_ANCESTORS, mark_from_parent, &lineage, 0) == MAX_ANCESTORS)
		count_loss(LOSS_TARGET_TOO_DEEP);
	mark->awaits_exec = is_listed(pid, TARGET_COMMAND);
	mark->whole_process = mark->listed | mark->awaits_exec | is_listed(pid, TARGET_PROCESS);
	mark->listed = !mark->awaits_exec &&
		       (mark->whole_process || is_listed(observed_tid(task), TARGET_THREAD));
	if (!mark->listed && !mark->awaits_exec && !mark->of_named)
		return;
	thread = create_thread(task);
	if (thread) {
		thread->mark.listed |= mark->listed;
		thread->mark.whole_process |= mark->whole_process;
		thread->mark.awaits_exec |= mark->awaits_exec;
		thread->mark.of_named |= mark->of_named;
	}
}

SEC("iter/task")
int target_enrol(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (task)
		enrol(task);
	return 0;
}

/*
 * Also gives a traced child its state, here where no scheduler lock is held. A child whose parent
 * the iterator has yet to reach is caught by the loader's second pass. Unlike
 * sched_process_fork, this tracepoint also sees the threads that the kernel makes for a process,
 * such as io_uring's workers.
 */
SEC("tp_btf/task_newtask")
int LIFE_PROG(target_on_fork, struct task_struct *child)
{
	struct task_struct *parent = bpf_get_current_task_btf();
	struct thread *from = target_thread(parent) ?: known_thread(parent), *to;
	bool same_process = parent->tgid == child->tgid;

	if (!from || !(target.inherit || (same_process && from->mark.whole_process)))
		return 0;
	to = create_thread(child);
	if (!to)
		return 0;
	to->mark.listed = from->mark.listed;
	to->mark.whole_process = from->mark.whole_process || !same_process;
	to->mark.of_named = target.by_comm && target.inherit &&
			    (from->mark.of_named || has_target_name(parent) ||
			     has_target_name(parent->group_leader));
	return 0;
}

SEC("tp_btf/sched_process_exec")
int LIFE_PROG(target_on_exec, struct task_struct *task)
{
	struct thread *thread = known_thread(task);

	if (thread && thread->mark.awaits_exec) {
		thread->mark.awaits_exec = false;
		thread->mark.listed = true;
	}
	return 0;
}
