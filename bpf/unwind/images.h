/* From a memory area to the image that it maps, which is announced when first seen. */
#pragma once

#include "lib/announce.h"
#include "lib/observer.h"
#include "lib/path.h"
#include "unwind/walker.h"

__u8 editions[EDITION_SLOTS];

/* Kernels have kept an inode's times in three ways, and did not change them all at once. */
#define read_time(inode, name, record) \
	do { \
		const struct inode___private_timespec *private = (const void *)(inode); \
		const struct inode___timespec *plain = (const void *)(inode); \
\
		if (bpf_core_field_exists((inode)->i_##name##_sec)) { \
			(record)->name##_s = BPF_CORE_READ(inode, i_##name##_sec); \
			(record)->name##_ns = BPF_CORE_READ(inode, i_##name##_nsec); \
		} else if (bpf_core_field_exists(private->__i_##name)) { \
			(record)->name##_s = BPF_CORE_READ(private, __i_##name.tv_sec); \
			(record)->name##_ns = BPF_CORE_READ(private, __i_##name.tv_nsec); \
		} else { \
			(record)->name##_s = BPF_CORE_READ(plain, i_##name.tv_sec); \
			(record)->name##_ns = BPF_CORE_READ(plain, i_##name.tv_nsec); \
		} \
	} while (0)

/*
 * A file that is rewritten, or whose inode is used again, gets another id. Files in snapshots can
 * agree in all their numbers, and then only the address of the inode tells them apart.
 */
static __always_inline __u64 identify_file(const struct file *file, struct image_record *record)
{
	const struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u64 id;

	record->device = BPF_CORE_READ(inode, i_sb, s_dev);
	record->inode = BPF_CORE_READ(inode, i_ino);
	record->size = BPF_CORE_READ(inode, i_size);
	read_time(inode, mtime, record);
	id = mix(mix(0, (__u64)inode),
		 (__u64)record->device << 32 | BPF_CORE_READ(inode, i_generation));
	id = mix(mix(id, record->inode), record->size);
	return mix(mix(id, record->mtime_s), record->mtime_ns) & ~IMAGE_ANONYMOUS;
}

static __always_inline void describe_file(struct image_record *record, const struct file *file,
					  const struct task_struct *task)
{
	const struct inode *inode = BPF_CORE_READ(file, f_inode);

	read_time(inode, ctime, record);
	record->ctime_ns &= ~I_CTIME_QUERIED;
	read_file_path(&record->path, file, task);
}

static __always_inline struct witness witness_of(const struct task_struct *task)
{
	return (struct witness){ observed_pid(task), observed_tid(task) };
}

__noinline int describe_witness(struct walker *walker)
{
	const struct task_struct *task;
	const struct upid *innermost;
	const struct pid *pid;

	if (!walker)
		return 0;
	task = (const void *)walker->task;
	pid = BPF_CORE_READ(task, group_leader, thread_pid);
	innermost = upid_at(pid, BPF_CORE_READ(pid, level));
	walker->image.witness = witness_of(task);
	walker->image.inner_pid = BPF_CORE_READ(innermost, nr);
	walker->image.uid = BPF_CORE_READ(task, cred, euid.val);
	return 0;
}

__noinline int send_image(struct walker *walker, __u64 file)
{
	struct image_record *record;

	if (!walker)
		return 0;
	record = &walker->image;
	record->header.kind = RECORD_IMAGE;
	record->mapping = walker->found;
	record->path.size = record->path.size_in_root = 0;
	if (file)
		describe_file(record, (const void *)file, (const void *)walker->task);
	return announce(walker->found.image, record,
			filled_size(record, path.names, record->path.size), false);
}

/*
 * The walker's `found` and the record's facts about the file are filled in. `file` may be 0.
 * It takes two calls, as one frame for both would overflow the deepest chain.
 */
static __always_inline int announce_image(struct walker *walker, __u64 file)
{
	describe_witness(walker);
	return send_image(walker, file);
}

/*
 * Memory that no file on a disk fills: anonymous, huge pages, or shared with a view through which
 * it can be written, as that of some JIT compilers is.
 */
static __always_inline bool is_scratch(const struct vm_area_struct *area, const struct file *file)
{
	return !file || BPF_CORE_READ(area, vm_flags) & VM_SHARED ||
	       BPF_CORE_READ(file, f_inode, i_sb, s_magic) == HUGETLBFS_MAGIC;
}

/* Completes the walker's `found`, if that is a copy of the program's own code, as on huge pages. */
__noinline int describe_moved_text(struct walker *walker)
{
	const struct mm_struct *mm;
	struct mapping *found;
	__u64 text;

	if (!walker)
		return false;
	mm = (const void *)walker->mm;
	found = &walker->found;
	text = BPF_CORE_READ(mm, start_code) & -TEXT_PAGE;
	if (found->start >= BPF_CORE_READ(mm, end_code) || text >= found->start + found->size)
		return false;
	found->offset = found->start - text;
	found->image = moved_text_id(identify_file(BPF_CORE_READ(mm, exe_file), &walker->image));
	walker->image.is_moved_text = true;
	return true;
}

/* Describes the area at the walker's cursor in its `found`. False unless that is code. */
__noinline int describe_area(struct walker *walker)
{
	const struct vm_area_struct *area;
	const struct mm_struct *mm;
	const struct file *file;
	struct mapping *found;

	if (!walker || !walker->areas.entry)
		return false;
	area = (const void *)walker->areas.entry;
	mm = (const void *)walker->mm;
	if (!(BPF_CORE_READ(area, vm_flags) & VM_EXEC) || BPF_CORE_READ(area, vm_mm) != mm)
		return false;
	found = &walker->found;
	found->start = BPF_CORE_READ(area, vm_start);
	found->size = BPF_CORE_READ(area, vm_end) - found->start;
	file = BPF_CORE_READ(area, vm_file);
	if (!file && found->start == (__u64)BPF_CORE_READ(mm, context.vdso)) {
		found->offset = 0;
		found->image = IMAGE_VDSO;
		return true;
	}
	walker->image.is_moved_text = false;
	if (!is_scratch(area, file)) {
		found->offset = BPF_CORE_READ(area, vm_pgoff) << stacks.page_shift;
		found->image = identify_file(file, &walker->image);
	} else if (describe_moved_text(walker)) {
		file = BPF_CORE_READ(mm, exe_file);
	} else {
		file = NULL;
		found->image = walker->space.id | IMAGE_ANONYMOUS;
		found->offset = found->start | (__u64)editions[edition_slot(found->image)]
						       << EDITION_SHIFT;
	}
	/* A copy is of no use without its images, and failing it has them all listed again. */
	if (needs_announcing(found->image) && !announce_image(walker, (__u64)file))
		walker->copy_failed = true;
	return true;
}
