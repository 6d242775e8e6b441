/* What the code of language runtimes looks like on arm64. Compiled for BPF and for the loader. */
#pragma once

#include "abi/unwind.h"

/* From the frame pointer of an interpreted frame: its place in the bytecode. */
#define HOTSPOT_SLOT_BYTECODE (-72)
/* From that of an entry frame: the wrapper of the call, which begins with the thread. */
#define HOTSPOT_SLOT_CALL_WRAPPER (-64)

static inline __attribute__((always_inline)) bool moves_stack_pointer(__u32 instruction)
{
	/* add or sub with sp as its result; ldp or stp that writes its base back */
	return (instruction & 0xbf00001f) == 0x9100001f ||
	       (instruction & 0xbf20001f) == 0x8b20001f || (instruction & 0xfe8003e0) == 0xa88003e0;
}

/*
 * Sets the rule, if the pc is where a compiled method has made none of its frame, or has taken it
 * down again. `code` has the 8 bytes before the pc, and the 16 from it on.
 */
static inline __attribute__((always_inline)) bool
arch_hotspot_edge(const __u64 *code, bool is_built, struct unwind_rule *rule)
{
	*rule = (struct unwind_rule)ENTRY_RULE(RULE_CFI);
	for (int i = 0; i < 4; i++) {
		__u32 instruction = code[1 + i / 2] >> i % 2 * 32;

		if (moves_stack_pointer(instruction))
			return !is_built && (instruction & 0xff0003ff) == 0xd10003ff; /* sub sp */
		if (instruction == 0xd65f03c0) /* ret */
			return true;
	}
	return false;
}

/* For finding the cold parts of a function. Compilers split none off here, so it is always 0. */
static inline __s64 arch_far_jump(const __u8 *code, __u64 size)
{
	(void)code;
	(void)size;
	return 0;
}
