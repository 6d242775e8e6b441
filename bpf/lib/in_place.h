/*
 * Reads kernel memory at an address that is only a number to the verifier.
 *
 * The helper for that takes three calls, which cost 25 times as much as the read itself. From Linux
 * 6.2 on, bpf_rdonly_cast() makes it a plain load that yields 0 if it faults. Elsewhere, and in an
 * object that was not opened through loader/in_place.h, the verifier removes that way as dead code.
 *
 * Use these only for the kernel's own pointers and NULL, and not for words that may be a user's.
 */
#pragma once

#include "abi/in_place.h"
#include "lib/base.h"
#include "sched.h"

const volatile bool reads_in_place SEC(IN_PLACE_SECTION) = false;

static void *(*const cast_to_type)(const void *address, __u32 type) = (void *)CAST_PLACEHOLDER;

#define cast_in_place(address, type) \
	((const type *)cast_to_type(address, bpf_core_type_id_kernel(type)))

/* Any structure that starts with a number would do. */
#define READ_AT(type, address) \
	({ \
		type value_; \
		if (reads_in_place) \
			value_ = *(const volatile typeof(type) *)cast_in_place(address, \
									       struct cpumask); \
		else \
			bpf_probe_read_kernel(&value_, sizeof(value_), address); \
		value_; \
	})

/* A member of up to 8 bytes. The cast in the type drops a const. */
#define READ_MEMBER(pointer, member) \
	({ \
		const void *at_ = &(pointer)->member; \
		READ_AT(typeof((typeof((pointer)->member))0), at_); \
	})

static __always_inline __u64 read_word(const void *address)
{
	return READ_AT(__u64, address);
}

/* How far the registers of user mode lie above the start of a task's stack. */
__u32 registers_offset;

static __always_inline void learn_registers_offset(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	volatile __u64 ends[2] = { (__u64)task->stack, bpf_task_pt_regs(task) };

	registers_offset = ends[1] - ends[0];
}

static __always_inline const struct pt_regs *registers_of(struct task_struct *task)
{
	if (!reads_in_place)
		return (void *)bpf_task_pt_regs(task);
	return cast_in_place(task->stack + bounded(registers_offset, 1 << 20), struct pt_regs);
}
