/* What stepping through a stack needs to know of x86-64. Compiled for BPF and for the loader. */
#pragma once

#include "abi/types.h"

/* Registers are numbered by their place in the kernel's struct pt_regs. */
enum {
	REGISTER_AUX = 5, /* rbx: the dynamic linker's trampoline keeps its frame there */
	REGISTER_FP = 4,
	REGISTER_PC = 16,
	REGISTER_CS = 17,
	REGISTER_SP = 19,
	REGISTER_COUNT = 21,
	REGISTER_LINK = -1,
};

/* A frame record tops its frame, so the caller's stack pointer follows from it. */
#define FRAME_RECORD_GIVES_SP 1

static inline bool arch_is_32_bit(const __u64 *registers)
{
	return (registers[REGISTER_CS] & 0xffff) == 0x23;
}

#define RETURNS_ARE_TAGGED 0

/* How far a call lowers the stack pointer. */
#define CALL_PUSHES 8

/* The rule at a function's first instruction. */
#define ENTRY_RULE(of_kind) \
	{ \
		.kind = (of_kind), .cfa_base = BASE_SP, .cfa_offset = 8, .ra_base = BASE_CFA, \
		.ra_offset = -8 \
	}

/* Where a signal's frame keeps a register, from the stack pointer of the trampoline. */
static inline __u64 arch_signal_offset(__u32 number)
{
	/* A nibble for each of the first 16: its place in the ucontext's sigcontext. */
	const __u64 places = 0x089ced0123ba4567ULL, sigcontext = 40;

	if (number == REGISTER_SP || number == REGISTER_PC)
		return sigcontext + 8ULL * (number == REGISTER_SP ? 15 : 16);
	return sigcontext + 8 * (places >> (4 * (number & 15)) & 15);
}
