/*
 * Futexes, by the variable that they are in.
 *
 * The kernel knows the owner only of a priority-inheriting one. glibc's locks keep theirs beside
 * the futex, and that is believed only if the call and every other member are as glibc has them,
 * and the id is that of a thread which can hold the lock.
 */
#pragma once

#include "objects/holder.h"
#include "unwind/images.h"

#define FUTEX_LOCK_PI 6
#define FUTEX_LOCK_PI2 13
#define FUTEX_PRIVATE 128
#define FUTEX_WAITERS 0x80000000U
#define FUTEX_TID 0x3fffffffU

#define MUTEX_CONTENDED 2
#define MUTEX_TYPE 3
#define MUTEX_RECURSIVE 1
#define MUTEX_ROBUST 16
#define MUTEX_SHARED 128
#define MUTEX_ELISION (256 | 512)
/* In each of an rwlock's words: it is locked for writing, and the futex is in use. */
#define RWLOCK_WRITTEN 3
#define MOST_TIDS (1U << 22)

enum futex_layout {
	FUTEX_OF_NO_LOCK,
	FUTEX_OF_PI_LOCK,
	FUTEX_OF_MUTEX,
	FUTEX_OF_ROBUST_MUTEX,
	FUTEX_OF_RWLOCK,
};

/* What the futex may be part of, by the call alone. */
static __always_inline enum futex_layout futex_layout(const struct object_search *search)
{
	__u32 command = search->arguments[1] & FUTEX_COMMAND, expected = search->arguments[2];

	if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
		return FUTEX_OF_PI_LOCK;
	if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
		return FUTEX_OF_NO_LOCK;
	if (expected == RWLOCK_WRITTEN && command == FUTEX_WAIT_BITSET)
		return FUTEX_OF_RWLOCK;
	if (search->arguments[0] % 8)
		return FUTEX_OF_NO_LOCK;
	if (expected == MUTEX_CONTENDED)
		return FUTEX_OF_MUTEX;
	return expected & FUTEX_WAITERS ? FUTEX_OF_ROBUST_MUTEX : FUTEX_OF_NO_LOCK;
}

/* An rwlock has two futexes, which share its second eight bytes. */
static __always_inline __u64 start_of_lock(const struct object_search *search,
					   enum futex_layout layout)
{
	__u64 address = search->arguments[0];

	return layout == FUTEX_OF_RWLOCK ? (address & ~7ULL) - 8 : address;
}

static __always_inline bool is_private_futex(const struct object_search *search)
{
	return search->arguments[1] & FUTEX_PRIVATE;
}

static __always_inline bool is_locked_mutex(const struct glibc_mutex *mutex, bool private)
{
	__u32 sharing = private ? 0 : MUTEX_SHARED;

	return mutex->lock && mutex->lock <= MUTEX_CONTENDED && mutex->users &&
	       mutex->users < MOST_TIDS &&
	       (mutex->kind & ~(MUTEX_TYPE | MUTEX_ELISION)) == sharing &&
	       !mutex->count == ((mutex->kind & MUTEX_TYPE) != MUTEX_RECURSIVE) &&
	       !(mutex->robust_links[0] | mutex->robust_links[1]);
}

static __always_inline bool is_locked_robust_mutex(const struct glibc_mutex *mutex)
{
	return (mutex->kind & ~(MUTEX_TYPE | MUTEX_SHARED | MUTEX_ELISION)) == MUTEX_ROBUST &&
	       mutex->count && mutex->owner == (mutex->lock & FUTEX_TID);
}

static __always_inline bool is_locked_for_writing(const struct glibc_rwlock *lock, bool private)
{
	return (lock->readers & RWLOCK_WRITTEN) == RWLOCK_WRITTEN &&
	       (lock->phase_futex | 2) == RWLOCK_WRITTEN &&
	       (lock->writers_futex | 2) == RWLOCK_WRITTEN && !lock->padding &&
	       lock->shared == !private;
}

/* The owner's id in the sleeper's pid namespace, or 0. */
__noinline __u32 futex_owner(struct object_search *search, __u32 layout)
{
	const struct lock_search *lock;

	if (!search)
		return 0;
	lock = &search->lock;
	switch (layout) {
	case FUTEX_OF_PI_LOCK:
		return lock->mutex.lock & FUTEX_TID;
	case FUTEX_OF_MUTEX:
		return is_locked_mutex(&lock->mutex, is_private_futex(search)) ? lock->mutex.owner :
										 0;
	case FUTEX_OF_ROBUST_MUTEX:
		return is_locked_robust_mutex(&lock->mutex) ? lock->mutex.owner : 0;
	case FUTEX_OF_RWLOCK:
		return is_locked_for_writing(&lock->rwlock, is_private_futex(search)) ?
			       lock->rwlock.writer :
			       0;
	default:
		return 0;
	}
}

static __always_inline const struct vm_area_struct *area_at(struct lock_search *lock, __u64 mm,
							    __u64 address)
{
	return maple_seek(&lock->areas, mm, address) ? (const void *)lock->areas.entry : NULL;
}

/* Variables that start as zeroes may lie past the end of the file, in an area of their own. */
__noinline int place_variable(struct lock_search *lock, struct variable_place *place, __u64 mm,
			      __u64 address)
{
	const struct vm_area_struct *area;
	const struct file *file;

	if (!lock || !place)
		return 0;
	*place = (struct variable_place){};
	area = area_at(lock, mm, address);
	if (area && !BPF_CORE_READ(area, vm_file))
		area = area_at(lock, mm, BPF_CORE_READ(area, vm_start) - 1);
	file = area ? BPF_CORE_READ(area, vm_file) : NULL;
	if (!file || (BPF_CORE_READ(area, vm_flags) & (VM_WRITE | VM_MAYSHARE)) != VM_WRITE)
		return 0;
	place->image = identify_file(file, &lock->image);
	place->area_offset = BPF_CORE_READ(area, vm_pgoff) << stacks.page_shift;
	place->distance = address - BPF_CORE_READ(area, vm_start);
	return 0;
}

/* Differs for each address space, and after each change to one. 0 if the kernel counts none. */
static __always_inline __u64 version_of_space(const struct task_struct *task,
					      const struct mm_struct *mm)
{
	const struct mm_struct___seqcount *newer = (const void *)mm;
	__u32 changes;

	if (bpf_core_field_exists(newer->mm_lock_seq.sequence))
		changes = READ_MEMBER(newer, mm_lock_seq.sequence);
	else if (bpf_core_field_exists(mm->mm_lock_seq))
		changes = READ_MEMBER(mm, mm_lock_seq);
	else
		return 0;
	return mix(
		mix((__u64)mm ^ changes, READ_MEMBER(READ_MEMBER(task, group_leader), start_time)),
		READ_MEMBER(task, self_exec_id));
}

__noinline int name_variable(struct object_search *search, __u64 address)
{
	const struct task_struct *task;
	const struct mm_struct *mm;
	struct known_variable *known;
	__u64 version;

	if (!search)
		return 0;
	task = searched_task(search);
	mm = READ_MEMBER(task, mm);
	version = version_of_space(task, mm);
	known = &search->lock.variables[bounded(mix(0, address) >> 32, KNOWN_VARIABLES)];
	if (!version || known->key != mix(version, address))
		place_variable(&search->lock, &known->place, (__u64)mm, address);
	known->key = mix(version, address);
	if (!is_new_object(search, OBJECT_LOCK,
			   mix(mix(mix(0, address), known->place.image),
			       known->place.area_offset + known->place.distance)))
		return 0;
	search->record.facts.form = NAME_VARIABLE;
	search->record.facts.number = address;
	search->record.facts.variable = known->place;
	return announce_object(search);
}

/* The lock has been read into the search. */
__noinline int name_futex_as(struct object_search *search, __u32 layout)
{
	const struct task_struct *task, *owner;
	__u32 number;

	if (!search)
		return 0;
	number = layout == FUTEX_OF_NO_LOCK ? 0 : futex_owner(search, layout);
	if (!number || number > MOST_TIDS)
		return name_variable(search, search->arguments[0]);
	task = searched_task(search);
	owner = (const void *)task_by_number(
		(__u64)task, READ_MEMBER(READ_MEMBER(task, thread_pid), level), number);
	if (!owner || has_ended(owner) ||
	    (is_private_futex(search) && READ_MEMBER(owner, mm) != READ_MEMBER(task, mm)))
		search->lock.absent_owner = number;
	else
		search->holder = (__u64)owner;
	return name_variable(search, start_of_lock(search, layout));
}

/* `foreign` is as for read_user(). */
static __always_inline void name_futex(struct object_search *search, struct task_struct *foreign)
{
	enum futex_layout layout = futex_layout(search);
	__u32 size = layout == FUTEX_OF_PI_LOCK ? sizeof(__u32) : sizeof(struct glibc_mutex);

	if (layout != FUTEX_OF_NO_LOCK &&
	    read_user(&search->lock.mutex, size, start_of_lock(search, layout), foreign))
		layout = FUTEX_OF_NO_LOCK;
	name_futex_as(search, layout);
}
