#include "unwind/arch.h"

int arch_register_number(uint64_t dwarf_register)
{
	return dwarf_register <= REGISTER_SP ? (int)dwarf_register : -1;
}

const int arch_dwarf_fp = REGISTER_FP, arch_dwarf_aux = REGISTER_AUX;

const struct code_pattern arch_code_patterns[] = {
	/* br x17, which ends a PLT entry */
	{ "\x20\x02\x1f\xd6", 4, .before = 12, .rule = ENTRY_RULE(RULE_LEAF) },
	/* mov x8, #SYS_rt_sigreturn; svc #0 */
	{ "\x68\x11\x80\xd2\x01\x00\x00\xd4", 8, .before = 4, .rule.kind = RULE_SIGNAL },
	/* musl's clone in the child: ldp x1, x0, [sp], #16; blr x1; and then it exits */
	{ "\xe1\x03\xc1\xa8\x20\x00\x3f\xd6", 8, .after = 8, .rule.kind = RULE_END },
	{},
};

const struct code_pattern arch_fiber_bases[] = {
	/* glibc's __startcontext: nop or bti c; mov x0, x19 */
	{ .bytes = "\x1f\x20\x03\xd5\xe0\x03\x13\xaa", .size = 8 },
	{ .bytes = "\x5f\x24\x03\xd5\xe0\x03\x13\xaa", .size = 8 },
	{},
};
