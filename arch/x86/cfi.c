#include "base/util.h"
#include "unwind/arch.h"

int arch_register_number(uint64_t dwarf_register)
{
	/* rax rdx rcx rbx rsi rdi rbp rsp r8...r15 rip */
	static const int numbers[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16 };

	return dwarf_register < ARRAY_SIZE(numbers) ? numbers[dwarf_register] : -1;
}

const int arch_dwarf_fp = 6, arch_dwarf_aux = 3;

#define RDX 12

const struct code_pattern arch_code_patterns[] = {
	/* glibc ends the CFI of clone and clone3 before the system call, as the child has no
	   caller. */
	{ "\x0f\x05", 2, .after = 8, .rule = ENTRY_RULE(RULE_LEAF), .starts_gap = true },
	/* mov $SYS_rt_sigreturn, %rax; syscall */
	{ "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 9, .before = 1, .rule.kind = RULE_SIGNAL },
	/* musl's clone in the child: xor %ebp, %ebp; pop %rdi; call *%r9; and then it exits */
	{ "\x31\xed\x5f\x41\xff\xd1", 6, .after = 9, .rule.kind = RULE_END },
	/* musl's vfork holds its return address in %rdx: mov $SYS_vfork, %eax; syscall; push %rdx
	 */
	{ "\xb8\x3a\x00\x00\x00\x0f\x05\x52", 8,
	  .rule = { .kind = RULE_DERIVED, .cfa_base = BASE_SP, .ra_base = BASE_REGISTER + RDX } },
	{},
};

const struct code_pattern arch_fiber_bases[] = {
	/* glibc's __start_context: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
	{ .bytes = "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff", .size = 10 },
	{},
};
