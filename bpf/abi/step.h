/*
 * One step up a user stack: the same source for the BPF walker and for the loader. The includer
 * defines `struct stack_memory`, with a member `struct unwind_cursor cursor`, and
 *
 *	__u64 stack_word(struct stack_memory *memory, __u64 address);
 *
 * which sets the cursor's `unreadable` when it fails. Failures are gathered in the cursor and
 * looked at once, which keeps the paths through a step few enough for the verifier.
 */
#pragma once

#include "abi/unwind.h"
#include "code_signs.h"

#define STEP static inline __attribute__((always_inline))

/* Farther from pc than this, the link register is not a leftover of the function's own calls. */
#define OWN_CALL_RANGE 8192

STEP void cursor_start(struct unwind_cursor *cursor)
{
	cursor->pc = cursor->registers[REGISTER_PC];
	cursor->sp = cursor->registers[REGISTER_SP];
	cursor->fp = cursor->registers[REGISTER_FP];
	cursor->aux = cursor->registers[REGISTER_AUX];
	cursor->signal_frame = 0;
	cursor->interrupted = true;
	cursor->by_frame_pointer = cursor->unreadable = cursor->astray = false;
	cursor->doubt = DOUBT_NONE;
	cursor->has_gaps = cursor->sp_unchecked = false;
}

/* A return address without its pointer authentication code. */
STEP __u64 untagged(const struct unwind_cursor *cursor, __u64 address)
{
	return RETURNS_ARE_TAGGED ? address & ~cursor->tag_bits : address;
}

/* A return address belongs to the call before it, which may be its function's last instruction. */
STEP __u64 cursor_address(const struct unwind_cursor *cursor)
{
	return cursor->pc - 1 + cursor->interrupted;
}

STEP __u64 any_register(struct stack_memory *memory, __u64 number)
{
	struct unwind_cursor *cursor = &memory->cursor;

	__asm__ volatile("" : "+r"(number)); /* so that the verifier sees the check below */
	if (number >= REGISTER_COUNT || !cursor->interrupted) {
		cursor->astray = true;
		return 0;
	}
	if (cursor->signal_frame)
		return stack_word(memory, cursor->signal_frame + arch_signal_offset(number));
	return cursor->registers[number];
}

STEP __u64 base_value(struct stack_memory *memory, __u8 base)
{
	if (base == BASE_SP)
		return memory->cursor.sp;
	if (base == BASE_FP)
		return memory->cursor.fp;
	if (base == BASE_AUX)
		return memory->cursor.aux;
	return any_register(memory, base - BASE_REGISTER);
}

STEP __u64 saved_value(struct stack_memory *memory, __u64 cfa, __u8 base, __s64 offset)
{
	if (base == BASE_CFA)
		return stack_word(memory, cfa + offset);
	if (base == BASE_LOST)
		return 0;
	if (base >= BASE_REGISTER)
		return any_register(memory, base - BASE_REGISTER);
	return stack_word(memory, base_value(memory, base) + offset);
}

/* Where the stack pointer is a guess, the frame pointer still points at where it was saved. */
STEP bool needs_frame_record(const struct unwind_cursor *cursor, const struct unwind_rule *rule)
{
	return !FRAME_RECORD_GIVES_SP && cursor->by_frame_pointer && rule->fp_base == BASE_CFA;
}

STEP __u64 frame_address(struct stack_memory *memory, const struct unwind_rule *rule)
{
	const struct unwind_cursor *cursor = &memory->cursor;
	__u64 cfa;

	if (needs_frame_record(cursor, rule))
		return cursor->fp - rule->fp_offset;
	cfa = base_value(memory, rule->cfa_base) + rule->cfa_offset;
	if (rule->cfa_form == CFA_INDIRECT)
		return stack_word(memory, cfa) + rule->cfa_extra;
	if (rule->cfa_form == CFA_PLT && (__s64)(cursor->pc & 15) >= rule->cfa_extra)
		return cfa + 8;
	return cfa;
}

STEP void step_by_rule(struct stack_memory *memory, const struct unwind_rule *rule)
{
	struct unwind_cursor *cursor = &memory->cursor;
	__u64 cfa = frame_address(memory, rule), fp = cursor->fp;

	cursor->pc = saved_value(memory, cfa, rule->ra_base, rule->ra_offset);
	if (rule->fp_base != BASE_SAME)
		fp = saved_value(memory, cfa, rule->fp_base, rule->fp_offset);
	if (rule->aux_base != BASE_SAME)
		cursor->aux = saved_value(memory, cfa, rule->aux_base, rule->aux_offset);
	cursor->fp = fp;
	cursor->sp = cfa;
	cursor->interrupted = cursor->by_frame_pointer = false;
}

/* With a link register, a leaf need not make a frame record: the one at fp is then its caller's. */
STEP bool step_out_of_leaf(struct stack_memory *memory)
{
	struct unwind_cursor *cursor = &memory->cursor;
	__u64 link;

	if (!cursor->interrupted || REGISTER_LINK < 0)
		return false;
	link = untagged(cursor, any_register(memory, REGISTER_LINK));
	if (link - cursor->pc + OWN_CALL_RANGE < 2ULL * OWN_CALL_RANGE ||
	    link == untagged(cursor, stack_word(memory, cursor->fp + 8)))
		return false;
	cursor->pc = link;
	return true;
}

STEP void step_by_frame_pointer(struct stack_memory *memory, bool has_record)
{
	struct unwind_cursor *cursor = &memory->cursor;
	__u64 record = cursor->fp;

	if (has_record || !step_out_of_leaf(memory)) {
		cursor->fp = stack_word(memory, record);
		cursor->pc = stack_word(memory, record + 8);
		cursor->sp = record + 16;
		/* If the register held no frame pointer, the memory is not to blame. */
		cursor->astray |= cursor->unreadable | (cursor->fp == record) | !cursor->pc;
	}
	cursor->interrupted = false;
	cursor->by_frame_pointer = true;
}

STEP void step_out_of_signal(struct stack_memory *memory)
{
	struct unwind_cursor *cursor = &memory->cursor;
	__u64 frame = cursor->sp;

	cursor->aux = stack_word(memory, frame + arch_signal_offset(REGISTER_AUX));
	cursor->fp = stack_word(memory, frame + arch_signal_offset(REGISTER_FP));
	cursor->sp = stack_word(memory, frame + arch_signal_offset(REGISTER_SP));
	cursor->pc = stack_word(memory, frame + arch_signal_offset(REGISTER_PC));
	cursor->signal_frame = frame;
	cursor->interrupted = true;
	cursor->by_frame_pointer = false;
}

/*
 * Go's signal handler makes up a call to preempt a goroutine or to raise a panic. So the caller can
 * be at any instruction. Where there is a link register, the handler has pushed the caller's.
 */
STEP void resume_interrupted(struct unwind_cursor *cursor, const struct unwind_rule *rule)
{
	if (cursor->by_frame_pointer)
		cursor->sp -= 16 + rule->fp_offset;
	if (REGISTER_LINK >= 0) {
		cursor->signal_frame = cursor->sp - arch_signal_offset(REGISTER_LINK);
		cursor->sp += 16;
	}
	cursor->interrupted = true;
	cursor->by_frame_pointer = false;
}

/*
 * A thread can stop between lowering its stack pointer and setting its frame pointer, or on the way
 * back. A rule that says where the record belongs then serves as CFI.
 */
STEP bool lacks_record(const struct unwind_cursor *cursor, const struct unwind_rule *rule)
{
	return rule->kind == RULE_FRAME_RECORD && cursor->interrupted &&
	       rule->cfa_base == BASE_SP &&
	       cursor->fp != cursor->sp + rule->cfa_offset + rule->fp_offset;
}

STEP bool serves_as_cfi(const struct unwind_cursor *cursor, const struct unwind_rule *rule)
{
	__u8 kind = rule->kind;

	return kind == RULE_CFI || kind == RULE_PLAIN || kind == RULE_DERIVED ||
	       (kind == RULE_LEAF && cursor->interrupted) || lacks_record(cursor, rule);
}

STEP void note_doubts(struct unwind_cursor *cursor, const struct unwind_rule *rule)
{
	__u8 kind = rule->kind;

	/* Virtual machines push return addresses of their own, but only under a frame record. */
	cursor->doubt = kind == RULE_FRAME_POINTER			  ? DOUBT_GAP :
			kind == RULE_DERIVED && rule->cfa_base == BASE_SP ? DOUBT_CALL :
									    DOUBT_NONE;
	cursor->sp_unchecked |= kind == RULE_FRAME_POINTER || kind == RULE_FRAME_RECORD ||
				(kind == RULE_DERIVED && rule->cfa_base == BASE_FP);
}

/*
 * Moves the cursor to the caller of the frame that `rule` describes. A signal frame cannot be found
 * from a guessed stack pointer, but where that happens the kernel has put a frame record in it.
 */
STEP enum walk_end unwind_step(struct stack_memory *memory, const struct unwind_rule *rule)
{
	struct unwind_cursor *cursor = &memory->cursor;
	__u8 kind = rule->kind;

	note_doubts(cursor, rule);
	if (serves_as_cfi(cursor, rule))
		step_by_rule(memory, rule);
	else if (kind == RULE_END || (kind == RULE_BASE && !cursor->interrupted))
		return WALK_COMPLETE;
	else if (kind == RULE_UNKNOWN || kind == RULE_BASE)
		return WALK_ASTRAY;
	else if (kind == RULE_SIGNAL && (FRAME_RECORD_GIVES_SP || !cursor->by_frame_pointer))
		step_out_of_signal(memory);
	else if (cursor->fp)
		step_by_frame_pointer(memory,
				      kind == RULE_FRAME_RECORD && rule->cfa_base == BASE_SP);
	else /* a zero ends a chain, but proves nothing in code that may not keep one */
		return cursor->by_frame_pointer && !cursor->doubt ? WALK_COMPLETE : WALK_ASTRAY;
	if (cursor->astray)
		return WALK_ASTRAY;
	if (cursor->unreadable)
		return WALK_UNREADABLE;
	if (rule->cfa_form == CFA_INJECTED)
		resume_interrupted(cursor, rule);
	cursor->pc = untagged(cursor, cursor->pc);
	/* A program starts with a link register of zero. */
	return !cursor->pc && rule->ra_base >= BASE_REGISTER ? WALK_COMPLETE : WALK_ON;
}

/* Puts back the return address that a uretprobe replaced. A longjmp leaves stale ones before it. */
STEP void undo_return_probe(struct unwind_cursor *cursor)
{
	if (cursor->interrupted || !cursor->pc || cursor->pc != cursor->probed.trampoline)
		return;
	for (int i = 0; i < MAX_PROBED_RETURNS; i++) {
		struct probed_return *probed = &cursor->probed.innermost[i];

		if (probed->address && probed->sp + CALL_PUSHES >= cursor->sp) {
			cursor->pc = untagged(cursor, probed->address);
			return;
		}
	}
}

/*
 * For a pc outside all code. Fiber libraries mark a stack's base with a return address of zero, and
 * a call through a bad pointer leaves the registers as they are at any function's entry.
 */
STEP enum walk_end outside_code(const struct unwind_cursor *cursor, struct unwind_rule *rule)
{
	/* A program starts with a link register and a frame pointer of zero. */
	if (REGISTER_LINK >= 0 && !cursor->interrupted && !cursor->pc && !cursor->fp &&
	    cursor->doubt != DOUBT_GAP)
		return WALK_COMPLETE;
	if (!cursor->interrupted)
		return cursor->pc || cursor->doubt || cursor->sp_unchecked ? WALK_ASTRAY :
									     WALK_COMPLETE;
	*rule = (struct unwind_rule)ENTRY_RULE(RULE_DERIVED);
	return cursor->signal_frame ? WALK_ON : WALK_ASTRAY;
}

/* No call leads to a signal's trampoline or to the base of a fiber. */
STEP bool must_follow_call(const struct unwind_cursor *cursor, const struct unwind_rule *rule)
{
	return cursor->doubt == DOUBT_CALL && rule->kind != RULE_SIGNAL && rule->kind != RULE_BASE;
}

/* How far back from a pc the code is searched for what it does with the frame pointer. */
#define SIGN_REACH 16384

/* The rule for code that has none, by the sign that was found in it. */
STEP struct unwind_rule rule_by_sign(enum frame_sign sign)
{
	if (sign == SIGN_THUNK)
		return (struct unwind_rule)THUNK_RULE;
	return (struct unwind_rule){ .kind = sign == SIGN_KEEPS ? RULE_FRAME_RECORD :
								  RULE_FRAME_POINTER };
}

STEP enum walk_end end_of_walk(const struct unwind_cursor *cursor, enum walk_end end)
{
	return end == WALK_COMPLETE && cursor->has_gaps ? WALK_GAPS : end;
}

/* What stands in the stack for `frame`. */
STEP struct frame frame_for(const struct unwind_rule *rule, struct frame frame)
{
	frame.offset += rule->kind == RULE_BASE;
	return rule->kind == RULE_SIGNAL ? (struct frame){ IMAGE_SIGNAL, 0 } : frame;
}
