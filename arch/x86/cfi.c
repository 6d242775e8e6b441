#include "base/util.h"
#include "unwind/arch.h"

int arch_register_number(uint64_t dwarf_register)
{
	/* rax rdx rcx rbx rsi rdi rbp rsp r8...r15 rip */
	static const int numbers[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16 };

	return dwarf_register < ARRAY_SIZE(numbers) ? numbers[dwarf_register] : -1;
}

const int arch_dwarf_fp = 6, arch_dwarf_aux = 3;

const struct unwind_rule arch_entry_rule = {
	.kind = RULE_LEAF,
	.cfa_base = BASE_SP,
	.cfa_offset = 8,
	.ra_base = BASE_CFA,
	.ra_offset = -8,
};

const struct code_pattern arch_code_patterns[] = {
	/* glibc ends the CFI of clone and clone3 before the system call, as the child has no
	   caller. */
	{ "\x0f\x05", 2, .after = 8, .kind = RULE_LEAF, .starts_gap = true },
	/* mov $SYS_rt_sigreturn, %rax; syscall */
	{ "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 9, .before = 1, .kind = RULE_SIGNAL },
	{},
};
