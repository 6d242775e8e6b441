/* The child that a process waits for, and the thread that another joins. */
#pragma once

#include "objects/search.h"

#define MOST_RELATIVES 1024
#define P_ALL 0
#define P_PID 1
/* The shared forms, which are the ones that the kernel wakes when a thread exits. */
#define JOINS_BY_WAIT 0
#define JOINS_BY_WAIT_BITSET 9
#define JOIN_CLOCK_FLAG 256

__noinline int name_task(struct object_search *search, __u64 task)
{
	if (!search || !task)
		return 0;
	search->holder = task;
	if (!is_new_object(search, OBJECT_PROCESS, 0))
		return 0;
	__builtin_memcpy(search->record.text, search->record.facts.holder_comm, COMM_SIZE);
	return announce_object(search);
}

/* Goes along a list of tasks. */
struct relative_search {
	__u64 head, node;
	__u64 wanted, level;
	__u64 found;
};

static __always_inline bool step_to_next(struct relative_search *walk)
{
	const struct list_head *node = (const void *)walk->node;

	walk->node = (__u64)BPF_CORE_READ(node, next);
	return walk->node && walk->node != walk->head;
}

static long look_at_child(__u32 index, struct relative_search *walk)
{
	const struct task_struct *child;
	const struct upid *upid;

	if (!step_to_next(walk))
		return 1;
	child = container_by_core(walk->node, struct task_struct, sibling);
	upid = upid_at(BPF_CORE_READ(child, thread_pid), walk->level);
	if ((__u64)BPF_CORE_READ(upid, nr) == walk->wanted)
		walk->found = (__u64)child;
	return walk->found != 0;
}

/* As wait4 has it: -1 is any child. 0 stands for all other ways to choose. */
static __always_inline int awaited_pid(const struct object_search *search)
{
	int first = search->arguments[0];

	if (search->call == CALL_WAIT4)
		return first;
	return first == P_PID ? (int)search->arguments[1] : first == P_ALL ? -1 : 0;
}

/* A wait for any child has an object from its start only if there is just the one. */
__noinline int name_awaited_child(struct object_search *search)
{
	const struct task_struct *task;
	struct relative_search walk = {};
	const struct list_head *first;
	int pid;

	if (!search)
		return 0;
	task = searched_task(search);
	pid = awaited_pid(search);
	walk.head = walk.node = (__u64)&task->children;
	first = BPF_CORE_READ(task, children.next);
	if (pid > 0) {
		walk.wanted = pid;
		walk.level = BPF_CORE_READ(task, thread_pid, level);
		bpf_loop(MOST_RELATIVES, look_at_child, &walk, 0);
	} else if (pid == -1 && (__u64)first != walk.head &&
		   first == BPF_CORE_READ(task, children.prev) &&
		   BPF_CORE_READ(task, signal, nr_threads) == 1) {
		walk.found = (__u64)container_by_core(first, struct task_struct, sibling);
	}
	return name_task(search, walk.found);
}

static long look_at_thread(__u32 index, struct relative_search *walk)
{
	const struct task_struct *thread;

	if (!step_to_next(walk))
		return 1;
	thread = container_by_core(walk->node, struct task_struct, thread_node);
	if ((__u64)BPF_CORE_READ(thread, clear_child_tid) == walk->wanted)
		walk->found = (__u64)thread;
	return walk->found != 0;
}

/* glibc waits while the word that the kernel clears at a thread's exit holds that thread's id. */
static __always_inline bool may_be_join(const struct object_search *search)
{
	__u32 operation = search->arguments[1] & ~JOIN_CLOCK_FLAG;

	return (operation == JOINS_BY_WAIT || operation == JOINS_BY_WAIT_BITSET) &&
	       (int)search->arguments[2] > 2;
}

__noinline int name_joined_thread(struct object_search *search)
{
	const struct signal_struct *process;
	const struct task_struct *task;
	struct relative_search walk = {};

	if (!search)
		return 0;
	task = searched_task(search);
	process = BPF_CORE_READ(task, signal);
	walk.head = walk.node = (__u64)&process->thread_head;
	walk.wanted = search->arguments[0];
	bpf_loop(MOST_RELATIVES, look_at_thread, &walk, 0);
	return name_task(search, walk.found);
}

/* The exit of another child may disturb the wait too, by its signal. */
static __always_inline bool is_awaited(const struct object_search *search,
				       const struct task_struct *child)
{
	const struct task_struct *task = searched_task(search);
	const struct upid *upid =
		upid_at(BPF_CORE_READ(child, thread_pid), BPF_CORE_READ(task, thread_pid, level));
	int pid = awaited_pid(search);

	return BPF_CORE_READ(child, real_parent, tgid) == BPF_CORE_READ(task, tgid) &&
	       (pid <= 0 || BPF_CORE_READ(upid, nr) == pid);
}

/* For a waker that is exiting. By then a child has the name of its last program. */
__noinline int name_exiting_waker(struct object_search *search)
{
	const struct task_struct *waker;

	if (!search)
		return 0;
	waker = (const void *)search->waker;
	if (search->call == CALL_FUTEX)
		return (__u64)BPF_CORE_READ(waker, clear_child_tid) == search->arguments[0] ?
			       name_task(search, (__u64)waker) :
			       0;
	waker = BPF_CORE_READ(waker, group_leader);
	return is_awaited(search, waker) ? name_task(search, (__u64)waker) : 0;
}
