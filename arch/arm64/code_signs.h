/* What a few arm64 instructions give away. Compiled for BPF and for the loader. */
#pragma once

#include "abi/unwind.h"

/* A thunk has only saved x29 and x30 for its call. Python's -X perf puts one in each call. */
#define THUNK_RULE \
	{ \
		.kind = RULE_DERIVED, .cfa_base = BASE_SP, .cfa_offset = 16, .ra_base = BASE_CFA, \
		.ra_offset = -8, .fp_base = BASE_CFA, .fp_offset = -16 \
	}

/* Whether the 8 bytes end in bl, or in blr with or without authentication. */
static inline __attribute__((always_inline)) bool arch_ends_in_call(__u64 code)
{
	__u32 last = code >> 32;

	return (last & 0xfc000000) == 0x94000000 || (last & 0xfefff000) == 0xd63f0000;
}

/* The sign in the two instructions from the pc on. */
static inline __attribute__((always_inline)) enum frame_sign arch_sign_at_pc(__u64 code)
{
	if (code == 0xd65f03c0a8c17bfd) /* ldp x29, x30, [sp], #16; ret */
		return SIGN_THUNK;
	return (__u32)code == 0xd65f03c0 ? SIGN_OMITS : SIGN_NONE; /* ret: the frame is gone */
}

static inline __attribute__((always_inline)) enum frame_sign sign_of(__u32 code)
{
	/* add or sub x29, sp, #N; ldur or stur below x29, as only a frame's locals lie */
	if ((code & 0xbf8003ff) == 0x910003fd || (code & 0xffb00fe0) == 0xf81003a0)
		return SIGN_KEEPS;
	/* x30 is saved by stp or str, and x29 was not set after that; zeros between functions */
	if ((code & 0xfe407fe0) == 0xa8007be0 || (code & 0xffe00fff) == 0xf8000ffe || !code)
		return SIGN_OMITS;
	return SIGN_NONE;
}

/* The last sign in the two instructions of `code`. */
static inline __attribute__((always_inline)) enum frame_sign
arch_last_sign(__u64 code, __attribute__((unused)) __u64 after)
{
	return sign_of(code >> 32) ?: sign_of(code);
}
