/* What stepping through a stack needs to know of arm64. Compiled for BPF and for the loader. */
#pragma once

#include "abi/types.h"

/* Registers are numbered by their place in the kernel's struct pt_regs. */
enum {
	REGISTER_AUX = 19,
	REGISTER_FP = 29,
	REGISTER_LINK = 30,
	REGISTER_SP = 31,
	REGISTER_PC = 32,
	REGISTER_PSTATE = 33,
	REGISTER_COUNT = 34,
};

/* A frame record may lie anywhere in its frame. */
#define FRAME_RECORD_GIVES_SP 0

static inline bool arch_is_32_bit(const __u64 *registers)
{
	return registers[REGISTER_PSTATE] & 0x10;
}

/* Pointer authentication signs a return address in the bits that the address space leaves over. */
#define RETURNS_ARE_TAGGED 1

/* How far a call lowers the stack pointer. */
#define CALL_PUSHES 0

/* The rule at a function's first instruction. */
#define ENTRY_RULE(of_kind) \
	{ \
		.kind = (of_kind), .cfa_base = BASE_SP, .ra_base = BASE_REGISTER + REGISTER_LINK \
	}

/* Where a signal's frame keeps a register, from the stack pointer of the trampoline. */
static inline __u64 arch_signal_offset(__u32 number)
{
	const __u64 siginfo = 128, ucontext_head = 176, fault_address = 8;

	return siginfo + ucontext_head + fault_address + 8ULL * number;
}
