/*
 * The kernel's mutexes and rwsems. Newer kernels note in the task which one it waits for. In older
 * ones, the sleeper's place in the lock's list of waiters is on its stack, and leads to the lock.
 */
#pragma once

#include "objects/file.h"
#include "objects/holder.h"

#define MOST_LOCK_WAITERS 1024
#define LARGEST_KERNEL_STACK 65536
#define OWNER_FLAGS 7ULL
#define MUTEX_HAS_WAITERS 1
#define RWSEM_WRITER 1
#define RWSEM_HAS_WAITERS 2
#define RWSEM_HANDOFF 4
#define RWSEM_ONE_READER 256

/* In the lowest bits of a lock's address, as in task_struct's `blocker`. */
enum blocker_type {
	BLOCKER_MUTEX,
	BLOCKER_SEMAPHORE,
	BLOCKER_RWSEM_READER,
	BLOCKER_RWSEM_WRITER,
	BLOCKER_TYPES,
};

static __always_inline bool is_task(__u64 address)
{
	return address && task_of_pid(BPF_CORE_READ((const struct task_struct *)address,
						    thread_pid)) == address;
}

struct waiter_walk {
	__u64 node;
	bool at_head;
};

/* Each waiter lies on the stack of the task that it names, and the list's head does not. */
static long step_to_head(__u32 index, struct waiter_walk *walk)
{
	const struct mutex_waiter *waiter = (const void *)walk->node;
	const struct mutex_waiter *before = (const void *)BPF_CORE_READ(waiter, list.prev);

	if ((__u64)BPF_CORE_READ(before, list.next) != walk->node)
		return 1;
	walk->node = (__u64)before;
	walk->at_head =
		walk->node - (__u64)BPF_CORE_READ(before, task, stack) >= LARGEST_KERNEL_STACK;
	return walk->at_head;
}

/* The lock whose list `node` is in, with its type; 0 if it is some other list, or none. */
__noinline __u64 lock_of_waiter(__u64 node)
{
	struct waiter_walk walk = { .node = node };
	const struct rw_semaphore *rwsem;
	const struct mutex *mutex;
	__u64 count, owner;

	if (!bpf_core_field_exists(struct mutex, wait_list) ||
	    !bpf_core_field_exists(struct rw_semaphore, wait_list))
		return 0;
	bpf_loop(MOST_LOCK_WAITERS, step_to_head, &walk, 0);
	if (!walk.at_head)
		return 0;
	rwsem = container_by_core(walk.node, struct rw_semaphore, wait_list);
	count = BPF_CORE_READ(rwsem, count.counter) & ~RWSEM_HANDOFF;
	owner = BPF_CORE_READ(rwsem, owner.counter);
	if (count % RWSEM_ONE_READER == (RWSEM_WRITER | RWSEM_HAS_WAITERS) && count < 1U << 24 &&
	    !(owner & 1) && is_task(owner & ~OWNER_FLAGS))
		return (__u64)rwsem | BLOCKER_RWSEM_WRITER;
	if (count % RWSEM_ONE_READER == RWSEM_HAS_WAITERS && count > RWSEM_ONE_READER &&
	    count < 1U << 24 && owner & 1)
		return (__u64)rwsem | BLOCKER_RWSEM_WRITER;
	mutex = container_by_core(walk.node, struct mutex, wait_list);
	owner = BPF_CORE_READ(mutex, owner.counter);
	return owner & MUTEX_HAS_WAITERS && is_task(owner & ~OWNER_FLAGS) ? (__u64)mutex : 0;
}

/* With its type, or 0. */
__noinline __u64 awaited_kernel_lock(struct object_search *search)
{
	const struct task_struct___locks *task;
	__u64 start, lock = 0;

	if (!search)
		return 0;
	task = (const void *)search->task;
	if (bpf_core_field_exists(task->blocker) && !bpf_core_field_exists(struct mutex, wait_list))
		return BPF_CORE_READ(task, blocker);
	if (!bpf_core_field_exists(struct mutex, wait_list))
		return bpf_core_field_exists(task->blocked_on) ?
			       (__u64)BPF_CORE_READ(task, blocked_on) :
			       0;
	start = read_outer_stack(search);
	for (int tries = 0; tries < MOST_LOOKALIKES && !lock; tries++) {
		__u32 word = find_on_stack(search, search->task);

		if (word == SEARCHED_STACK_WORDS)
			break;
		lock = lock_of_waiter(
			(__u64)container_by_core(start + word * 8ULL, struct mutex_waiter, task));
	}
	return lock;
}

/* An rwsem that readers hold remembers only the last of them, who may have left. */
static __always_inline __u64 owner_of_kernel_lock(__u64 lock, bool is_mutex)
{
	const struct rw_semaphore *rwsem = (const void *)lock;
	__u64 owner = is_mutex ? BPF_CORE_READ((const struct mutex *)lock, owner.counter) :
				 BPF_CORE_READ(rwsem, owner.counter);

	if (!is_mutex && (owner & 1 || !(BPF_CORE_READ(rwsem, count.counter) & RWSEM_WRITER)))
		return 0;
	return is_task(owner & ~OWNER_FLAGS) ? owner & ~OWNER_FLAGS : 0;
}

static __always_inline __u64 dentry_of(const struct inode___locks *inode)
{
	__u64 alias = (__u64)BPF_CORE_READ(inode, i_dentry.first);

	if (bpf_core_field_exists(struct dentry___locks, d_alias))
		return (__u64)container_by_core(alias, struct dentry___locks, d_alias);
	return (__u64)container_by_core(alias, struct dentry___alias_in_union, d_u);
}

/*
 * The struct path of the file that `lock` guards, or 0. It is that of the call's descriptor, or one
 * that a call which takes a name has on its stack.
 */
__noinline __u64 path_of_kernel_lock(struct object_search *search, __u64 lock)
{
	const struct inode___locks *inode = container_by_core(lock, struct inode___locks, i_rwsem);
	const struct file *file;
	__u64 start;

	if (!search)
		return 0;
	file = (const void *)file_at(search, search->arguments[0]);
	if (file &&
	    (BPF_CORE_READ(file, f_inode) == (const void *)inode ||
	     container_by_core(lock, struct file___locks, f_pos_lock) == (const void *)file))
		return (__u64)visible_path(file);
	if (BPF_CORE_READ(inode, i_mapping, host) != (const void *)inode)
		return 0;
	start = read_outer_stack(search);
	for (int tries = 0; tries < MOST_LOOKALIKES; tries++) {
		const struct path *path;
		__u32 word = find_on_stack(search, dentry_of(inode));

		if (word == SEARCHED_STACK_WORDS)
			break;
		path = container_by_core(start + word * 8ULL, struct path, dentry);
		if (BPF_CORE_READ(path, mnt, mnt_root, d_sb) == BPF_CORE_READ(path, dentry, d_sb))
			return (__u64)path;
	}
	return 0;
}

static __always_inline void describe_kernel_lock(struct object_search *search, __u64 lock,
						 bool is_mutex)
{
	static const char by_symbol[] = "%ps", of_memory[] = "mmap_lock";
	const struct mm_struct___locks *mm = (const void *)BPF_CORE_READ(searched_task(search), mm);
	struct object_record *record = &search->record;

	record->facts.form = is_mutex ? NAME_KERNEL_MUTEX : NAME_KERNEL_RWSEM;
	if (container_by_core(lock, struct mm_struct___locks, mmap_lock) == mm)
		bpf_probe_read_kernel_str(record->text, sizeof(record->text), of_memory);
	else
		bpf_snprintf(record->text, sizeof(record->text), by_symbol, &lock, sizeof(lock));
}

/* What the name is made of, as a lock that was allocated has none, and its address is reused. */
static __always_inline __u64 hash_kernel_lock(struct object_search *search, __u64 lock,
					      bool is_mutex)
{
	const struct mm_struct___locks *mm = (const void *)BPF_CORE_READ(searched_task(search), mm);

	return container_by_core(lock, struct mm_struct___locks, mmap_lock) == mm ?
		       0 :
		       mix(is_mutex, lock);
}

__noinline int name_kernel_lock(struct object_search *search)
{
	__u64 lock, path;
	bool is_mutex;

	if (!search || BPF_CORE_READ_BITFIELD_PROBED(searched_task(search), in_iowait))
		return 0;
	lock = awaited_kernel_lock(search);
	if (!lock || lock % BLOCKER_TYPES == BLOCKER_SEMAPHORE)
		return 0;
	is_mutex = lock % BLOCKER_TYPES == BLOCKER_MUTEX;
	lock -= lock % BLOCKER_TYPES;
	search->holder = owner_of_kernel_lock(lock, is_mutex);
	if (search->holder == search->task) /* it has been handed the lock, and is about to wake */
		search->holder = 0;
	path = path_of_kernel_lock(search, lock);
	if (!is_new_object(search, OBJECT_LOCK,
			   path ? hash_path(search, path) :
				  hash_kernel_lock(search, lock, is_mutex)))
		return 0;
	if (path)
		describe_path(search, path);
	else
		describe_kernel_lock(search, lock, is_mutex);
	return announce_object(search);
}
