#include "unwind/arch.h"

int arch_register_number(uint64_t dwarf_register)
{
	return dwarf_register <= REGISTER_SP ? (int)dwarf_register : -1;
}

const int arch_dwarf_fp = REGISTER_FP, arch_dwarf_aux = REGISTER_AUX;

const struct unwind_rule arch_entry_rule = {
	.kind = RULE_LEAF,
	.cfa_base = BASE_SP,
	.ra_base = BASE_REGISTER + REGISTER_LINK,
};

const struct code_pattern arch_code_patterns[] = {
	/* br x17, which ends a PLT entry */
	{ "\x20\x02\x1f\xd6", 4, .before = 12, .kind = RULE_LEAF },
	/* mov x8, #SYS_rt_sigreturn; svc #0 */
	{ "\x68\x11\x80\xd2\x01\x00\x00\xd4", 8, .before = 4, .kind = RULE_SIGNAL },
	{},
};
