#include "unwind/cfi.h"

#include <dwarf.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "unwind/arch.h"

struct expression {
	const Dwarf_Op *op, *end;
};

/* Consumes the next operation if it is `atom`. */
static const Dwarf_Op *take(struct expression *expression, uint8_t atom)
{
	return expression->op < expression->end && expression->op->atom == atom ? expression->op++ :
										  NULL;
}

static bool fits(int64_t value, __s32 *field)
{
	*field = (__s32)value;
	return *field == value;
}

static bool base_of(uint64_t dwarf_register, __u8 *base)
{
	int number = arch_register_number(dwarf_register);

	if (number == REGISTER_SP)
		*base = BASE_SP;
	else if (number == REGISTER_FP)
		*base = BASE_FP;
	else if (number == REGISTER_AUX)
		*base = BASE_AUX;
	else
		*base = BASE_REGISTER + number;
	return number >= 0;
}

/* A register plus an offset. */
static bool take_sum(struct expression *expression, __u8 *base, __s32 *offset)
{
	const Dwarf_Op *op = take(expression, DW_OP_bregx);

	if (op)
		return base_of(op->number, base) && fits((int64_t)op->number2, offset);
	op = expression->op;
	if (op == expression->end || op->atom < DW_OP_breg0 || op->atom > DW_OP_breg31)
		return false;
	expression->op++;
	return base_of(op->atom - DW_OP_breg0, base) && fits((int64_t)op->number, offset);
}

/* What linkers write for a lazy PLT: ((pc & 15) >= N) << 3, added to the sum before it. */
static bool take_plt(struct expression *expression, struct unwind_rule *rule)
{
	__s32 offset;
	__u8 base;

	if (!take_sum(expression, &base, &offset) || base != BASE_REGISTER + REGISTER_PC ||
	    !take(expression, DW_OP_lit15) || !take(expression, DW_OP_and))
		return false;
	while (rule->cfa_extra < 16 && !take(expression, DW_OP_lit0 + rule->cfa_extra))
		rule->cfa_extra++;
	rule->cfa_form = CFA_PLT;
	return take(expression, DW_OP_ge) && take(expression, DW_OP_lit3) &&
	       take(expression, DW_OP_shl) && take(expression, DW_OP_plus);
}

static bool read_cfa(Dwarf_Frame *frame, struct unwind_rule *rule)
{
	struct expression expression;
	const Dwarf_Op *extra;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || !count)
		return false;
	expression = (struct expression){ ops, ops + count };
	if (!take_sum(&expression, &rule->cfa_base, &rule->cfa_offset))
		return false;
	if (take(&expression, DW_OP_deref)) {
		rule->cfa_form = CFA_INDIRECT;
		extra = take(&expression, DW_OP_plus_uconst);
		if (extra && extra->number > INT16_MAX)
			return false;
		rule->cfa_extra = (__s16)(extra ? extra->number : 0);
	} else if (expression.op < expression.end && !take_plt(&expression, rule)) {
		return false;
	}
	return expression.op == expression.end;
}

static bool take_place(struct expression *expression, __u8 *base, __s32 *offset)
{
	const Dwarf_Op *op = take(expression, DW_OP_regx);

	if (op) {
		*base = BASE_REGISTER + arch_register_number(op->number);
		return *base >= BASE_REGISTER;
	}
	/* libdw starts every expression with the CFA, which one of registers then ignores. */
	*base = take(expression, DW_OP_call_frame_cfa) ? BASE_CFA : BASE_LOST;
	op = take(expression, DW_OP_plus_uconst);
	if (op)
		return fits((int64_t)op->number, offset);
	return expression->op == expression->end ||
	       (take_sum(expression, base, offset) && *base < BASE_REGISTER);
}

/* Where the frame keeps a register of its caller. False if that is undefined. */
static bool read_place(Dwarf_Frame *frame, int dwarf_register, __u8 *base, __s32 *offset)
{
	struct expression expression;
	Dwarf_Op storage[3], *ops;
	size_t count;

	*base = BASE_LOST;
	if (dwarf_frame_register(frame, dwarf_register, storage, &ops, &count))
		return true;
	if (!count) {
		*base = BASE_SAME;
		return !ops;
	}
	expression = (struct expression){ ops, ops + count };
	if (!take_place(&expression, base, offset) || expression.op != expression.end) {
		*base = BASE_LOST;
		*offset = 0;
	}
	return true;
}

/*
 * A frame's return address lies below its CFA. The CFI of glibc's lazy-binding trampoline on arm64
 * has it just above, as it overlooks the pair of registers that the PLT pushed.
 */
static void correct_short_frame(struct unwind_rule *rule)
{
	const int32_t missing = 16;

	if (rule->ra_base != BASE_CFA || rule->ra_offset != 8 || rule->cfa_form != CFA_PLAIN)
		return;
	fits((int64_t)rule->cfa_offset + missing, &rule->cfa_offset);
	rule->ra_offset -= missing;
	if (rule->fp_base == BASE_CFA)
		fits((int64_t)rule->fp_offset - missing, &rule->fp_offset);
	if (rule->aux_base == BASE_CFA)
		fits((int64_t)rule->aux_offset - missing, &rule->aux_offset);
}

static struct unwind_rule make_rule(Dwarf_Frame *frame, int return_register)
{
	struct unwind_rule rule = { .kind = RULE_CFI };
	int link = arch_register_number(return_register);

	if (!read_place(frame, return_register, &rule.ra_base, &rule.ra_offset))
		return (struct unwind_rule){ .kind = RULE_END };
	if (rule.ra_base == BASE_SAME)
		rule.ra_base = link < 0 || link == REGISTER_PC ? BASE_LOST : BASE_REGISTER + link;
	if (rule.ra_base == BASE_LOST || !read_cfa(frame, &rule))
		return (struct unwind_rule){ .kind = RULE_UNKNOWN };
	/* These two survive a call, even where libdw's defaults call them undefined. */
	read_place(frame, arch_dwarf_fp, &rule.fp_base, &rule.fp_offset);
	read_place(frame, arch_dwarf_aux, &rule.aux_base, &rule.aux_offset);
	correct_short_frame(&rule);
	if (rule.cfa_form == CFA_PLAIN && (rule.cfa_base == BASE_SP || rule.cfa_base == BASE_FP) &&
	    rule.ra_base == BASE_CFA && rule.fp_base <= BASE_CFA && rule.aux_base <= BASE_CFA &&
	    (rule.ra_offset | rule.fp_offset | rule.aux_offset) % 8 == 0)
		rule.kind = RULE_PLAIN;
	return rule;
}

bool cfi_rule_at(Dwarf_CFI *cfi, uint64_t address, struct unwind_rule *rule, uint64_t *end)
{
	autofree Dwarf_Frame *frame = NULL;
	Dwarf_Addr row_end;
	int return_register;
	bool signal;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame))
		return false;
	/* The row's start is not asked for: libdw can give one that is too early. */
	return_register = dwarf_frame_info(frame, NULL, &row_end, &signal);
	if (return_register < 0 || row_end <= address)
		return false;
	*end = row_end;
	*rule = signal ? (struct unwind_rule){ .kind = RULE_SIGNAL } :
			 make_rule(frame, return_register);
	return true;
}
