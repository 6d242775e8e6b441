/* What the code of language runtimes looks like on x86-64. Compiled for BPF and for the loader. */
#pragma once

#include "abi/unwind.h"

/* From the frame pointer of an interpreted frame: its place in the bytecode. */
#define HOTSPOT_SLOT_BYTECODE (-64)
/* From that of an entry frame: the wrapper of the call, which begins with the thread. */
#define HOTSPOT_SLOT_CALL_WRAPPER (-48)

/* cmp N(%r15), %rsp, with which compiled code polls for a safepoint on its way out. */
static inline __attribute__((always_inline)) bool polls_on_return(__u64 code)
{
	return (code & 0xffffff) == 0xa73b49 || (code & 0xffffff) == 0x673b49;
}

/*
 * Sets the rule, if the pc is where a compiled method has made little or none of its frame, or has
 * taken it down again. `code` has the 8 bytes before the pc, and the 16 from it on.
 */
static inline __attribute__((always_inline)) bool
arch_hotspot_edge(const __u64 *code, bool is_built, struct unwind_rule *rule)
{
	__u64 before = code[0], at = code[1];
	/* sub $N, %rsp; and add $N, %rsp; pop %rbp, with a short or a long N */
	bool lowers = (at & 0xfffdff) == 0xec8148;
	bool has_popped = before >> 56 == 0x5d && ((before >> 24 & 0xffffff) == 0xc48348 ||
						   (before & 0xffffff) == 0xc48148);
	/* ret; the ja of a poll; test %eax, (%r10); ret, which was the poll of older versions */
	bool leaves = has_popped || (at & 0xff) == 0xc3 || (at & 0xffffffff) == 0xc3028541 ||
		      ((at & 0xffff) == 0x870f &&
		       (polls_on_return(before >> 8) || polls_on_return(before >> 32)));
	/* mov %eax, -N(%rsp), which tests for room; push %rbp */
	bool enters = !is_built && ((at & 0xffffff) == 0x248489 || (at & 0xff) == 0x55 || lowers);

	*rule = (struct unwind_rule)ENTRY_RULE(RULE_CFI);
	if ((at & 0xff) == 0x5d || (!is_built && lowers && before >> 56 == 0x55)) {
		rule->cfa_offset = 16;
		rule->fp_base = BASE_CFA;
		rule->fp_offset = -16;
		return true;
	}
	return leaves || enters;
}

/* If `code` begins with a jump of 32 bits, how far that leads from there; else 0. */
static inline __s64 arch_far_jump(const __u8 *code, __u64 size)
{
	__u64 length = code[0] == 0xe9 ? 5 : 6;
	__s32 distance;

	if (size < length || (length == 6 && (code[0] != 0x0f || (code[1] & 0xf0) != 0x80)))
		return 0;
	__builtin_memcpy(&distance, code + length - sizeof(distance), sizeof(distance));
	return (__s64)length + distance;
}
