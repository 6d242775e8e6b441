/* Address spaces, and the files that are mapped in them. */
#pragma once

#include "core.h"

#define VM_WRITE 0x2
#define VM_EXEC 0x4
#define VM_SHARED 0x8 /* only where the file was opened for writing */
#define VM_MAYSHARE 0x80

struct maple_tree {
	void *ma_root;
} CORE;

typedef struct {
	void *vdso;
} CORE mm_context_t;

#define RWSEM_WRITER_LOCKED 1
#define RWSEM_FLAG_WAITERS 2

struct rw_semaphore___count {
	struct {
		long counter;
	} CORE count;
} CORE;

typedef struct {
	int counter;
} CORE atomic_t;

struct mm_struct {
	struct maple_tree mm_mt;
	unsigned long task_size;
	atomic_t mm_users;
	unsigned long exec_vm;
	unsigned long start_code, end_code;
	struct file *exe_file;
	unsigned long start_stack;
	unsigned long arg_start, arg_end;
	struct rw_semaphore___count mmap_lock;
	mm_context_t context;
	int mm_lock_seq; /* only with per-VMA locks */
} CORE;

struct mm_struct___seqcount {
	struct seqcount {
		unsigned int sequence;
	} CORE mm_lock_seq;
} CORE;

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	struct mm_struct *vm_mm;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct file *vm_file;
} CORE;

struct vm_fault {
	struct vm_area_struct *vma;
	unsigned long address;
} CORE;
