/*
 * What a few bytes of x86-64 code give away. Compiled for BPF and for the loader. Code comes in
 * little-endian words, so the constants read from right to left.
 */
#pragma once

#include "abi/unwind.h"

/* A thunk has only aligned the stack for its call. Python's -X perf puts one in each call. */
#define THUNK_RULE \
	{ \
		.kind = RULE_DERIVED, .cfa_base = BASE_SP, .cfa_offset = 16, .ra_base = BASE_CFA, \
		.ra_offset = -8 \
	}

/* Whether the 8 bytes end in a call: a direct one, or FF /2 with an operand of the right length. */
static inline __attribute__((always_inline)) bool arch_ends_in_call(__u64 code)
{
	/* ff d0+r, ff 10+r; with a SIB byte or an 8-bit offset; both; a 32-bit offset; both */
	return (code >> 24 & 0xff) == 0xe8 || (code >> 48 & 0xf8ff) == 0xd0ff ||
	       (code >> 48 & 0xf8ff) == 0x10ff || (code >> 40 & 0xffff) == 0x14ff ||
	       (code >> 40 & 0xf8ff) == 0x50ff || (code >> 32 & 0xffff) == 0x54ff ||
	       (code >> 16 & 0xffff) == 0x15ff || (code >> 16 & 0xf8ff) == 0x90ff ||
	       (code >> 8 & 0xffff) == 0x94ff || (code >> 8 & 0xffff) == 0x14ff;
}

/* mov to or from a word below %rbp, as only a frame's locals lie. */
static inline __attribute__((always_inline)) bool uses_local(__u32 code)
{
	return (code & 0x87c7fdfb) == 0x80458948;
}

/* The sign in the 8 bytes from the pc on. */
static inline __attribute__((always_inline)) enum frame_sign arch_sign_at_pc(__u64 code)
{
	if ((code & 0xffffffffff) == 0xc308c48348) /* add $8, %rsp; ret */
		return SIGN_THUNK;
	if ((code & 0xff) == 0xc3) /* ret: the frame is gone */
		return SIGN_OMITS;
	return uses_local(code) ? SIGN_KEEPS : SIGN_NONE;
}

static inline __attribute__((always_inline)) enum frame_sign sign_of(__u64 code)
{
	__u32 three = code & 0xffffff, four = code;

	/* mov %rsp, %rbp in both encodings; lea N(%rsp), %rbp with a short or a long N */
	if (three == 0xe58948 || three == 0xec8b48 || four == 0x246c8d48 || four == 0x24ac8d48 ||
	    uses_local(four))
		return SIGN_KEEPS;
	/* V8's baseline code has a builtin make its frame: it sets %ebx, and %r12 to its bytecode.
	 */
	if (four == 0xbc49db33 || (code & 0xffffffff0000ff) == 0xbc4900000000bb)
		return SIGN_KEEPS;
	/* %rbp is saved like any register: mov %rbp, N(%rsp); push %rbp; sub $N, %rsp */
	if (four == 0x246c8948 || four == 0x24ac8948 || (four & 0xfffdffff) == 0xec814855)
		return SIGN_OMITS;
	/* push %rbp; push %rbx; and push %rbp; push %r12 to %r15 */
	if (three == 0x485355 || (three & 0xfcffff) == 0x544155)
		return SIGN_OMITS;
	/* Between functions: int3, hlt or zeros; endbr64; ret or nop before sub $N, %rsp */
	if (three == 0xcccccc || three == 0xccccc3 || four == 0xf4f4f4f4 || !code ||
	    four == 0xfa1e0ff3 || (four & 0xfffdffff) == 0xec8148c3 ||
	    (four & 0xfffdffff) == 0xec814890)
		return SIGN_OMITS;
	return SIGN_NONE;
}

/* The last sign that starts in the 8 bytes of `code`, which those of `after` follow. */
static inline __attribute__((always_inline)) enum frame_sign arch_last_sign(__u64 code, __u64 after)
{
	enum frame_sign sign = SIGN_NONE;

	for (int bits = 56; bits > 0 && !sign; bits -= 8)
		sign = sign_of(code >> bits | after << (64 - bits));
	return sign ?: sign_of(code);
}
