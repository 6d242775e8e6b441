/*
 * Unwind rules, the tables that hold them, and the state of a walk up a user stack.
 *
 * A file's code is divided into chunks, whose rules the loader works out when a stack first passes
 * through them. `unwind_chunks` leads from a chunk to its run of sorted rows in `unwind_rows`, and
 * a row names one of the few distinct rules by its number. Chunks are keyed by file and offset, so
 * one serves every process that maps the file.
 *
 * In a long run the loader removes the chunks of files that are no longer in use. When the tables
 * fill up it removes all chunks, waits for running programs to finish, and uses the rows again. A
 * rule keeps its number for the whole run, so a cache from a place to a number outlives both.
 */
#pragma once

#include "abi/types.h"
#include "unwind_arch.h"

#define CHUNK_SHIFT 14
#define CHUNK_SIZE (1U << CHUNK_SHIFT)
#define MAX_RULES 16384
#define MAX_USER_FRAMES 1024

/* Rule numbers with a fixed meaning. */
#define RULE_MISSING 0
#define RULE_OF_FRAME_POINTER 1

enum rule_kind {
	RULE_FRAME_POINTER, /* nothing is known: follow the frame pointer, which may skip frames */
	RULE_CFI,
	RULE_PLAIN, /* CFI of the usual sort: a CFA from SP or FP, and all that is saved near it */
	RULE_LEAF, /* as CFI in the innermost frame, by frame pointer in any other */
	RULE_SIGNAL, /* a trampoline: the interrupted registers lie on the stack */
	RULE_END, /* the outermost frame */
	RULE_UNKNOWN, /* CFI that a rule cannot express */
	RULE_FRAME_RECORD, /* the code is known to keep a frame pointer */
	RULE_DERIVED, /* as CFI, but worked out from the code, so its result is checked */
	RULE_BASE, /* the byte before a function that a fiber returns to without having been called
		    */
};

enum rule_base {
	BASE_SAME, /* the frame leaves the register alone */
	BASE_CFA,
	BASE_SP,
	BASE_FP,
	BASE_AUX,
	BASE_LOST,
	BASE_REGISTER, /* plus its number: known only in an interrupted frame */
};

enum cfa_form {
	CFA_PLAIN, /* base + offset */
	CFA_INDIRECT, /* *(base + offset) + extra */
	CFA_PLT, /* base + offset, and a word more from byte `extra` of each 16 */
	CFA_INJECTED, /* base + offset, in a function that a signal handler made its caller call */
};

/* A saved register lies at base + offset, or with BASE_REGISTER is in that register. */
struct unwind_rule {
	__s32 cfa_offset, ra_offset, fp_offset, aux_offset;
	__s16 cfa_extra;
	__u8 kind, cfa_form;
	__u8 cfa_base, ra_base, fp_base, aux_base;
};
_Static_assert(sizeof(struct unwind_rule) == 24, "rules are compared bytewise");

/* A row: from this offset in the chunk on, that rule. Two rows make an entry of the array. */
#define ROW(offset, rule) ((__u32)(offset) << 16 | (rule))
#define ROW_OFFSET(row) ((row) >> 16)
#define ROW_RULE(row) ((row)&0xffff)

struct unwind_chunk {
	__u32 first_row, rows;
};

static inline __u64 chunk_key(__u64 image, __u64 offset)
{
	return mix(image, offset >> CHUNK_SHIFT);
}

/* How a walk ended. */
enum walk_end {
	WALK_ON, /* it has not */
	WALK_COMPLETE,
	WALK_TOO_DEEP,
	WALK_UNREADABLE,
	WALK_ASTRAY, /* the rules or the frame pointers led nowhere */
	WALK_32_BIT,
	WALK_NO_TABLE,
	WALK_GAPS, /* at the root, but frames may have been skipped on the way */
	WALK_NO_SCRIPTS, /* the native frames are whole, but not those of the runtime */
	WALK_ENDS,
};

/* What is uncertain about the step that led to a frame. */
enum doubt {
	DOUBT_NONE,
	DOUBT_CALL, /* pc is a return address only if a call comes before it */
	DOUBT_GAP, /* the frame pointer that was followed may have been that of a caller */
};

/* What a few bytes of code tell about the function that they are in. */
enum frame_sign {
	SIGN_NONE,
	SIGN_KEEPS, /* it keeps a frame pointer */
	SIGN_OMITS, /* it does not, or the function starts here */
	SIGN_THUNK, /* it only passes a call on, and THUNK_RULE describes it */
};

#define MAX_PROBED_RETURNS 8

/* For a uretprobe the kernel replaces return addresses by its trampoline, and keeps the real ones.
 */
struct probed_returns {
	__u64 trampoline; /* 0 if the thread has none */
	struct probed_return {
		__u64 sp, address; /* sp is as it was at the probed function's entry */
	} innermost[MAX_PROBED_RETURNS];
};

struct unwind_cursor {
	__u64 pc, sp, fp, aux;
	__u64 signal_frame; /* where the registers are, if not in `registers` */
	bool interrupted; /* pc is not a return address, and all registers are known */
	bool by_frame_pointer; /* how this frame was reached */
	bool unreadable, astray;
	__u8 doubt;
	bool has_gaps;
	bool sp_unchecked; /* at some step it came from a frame pointer, and no CFI */
	__u8 unused;
	__u64 tag_bits; /* those of a return address that are no part of the address */
	__u64 registers[REGISTER_COUNT];
	struct probed_returns probed;
};

/* Code that has an identity: a file, the vDSO, or one process's anonymous memory. */
#define IMAGE_VDSO 0x76d50c0de0000002ULL
#define IMAGE_SIGNAL 0x519a1c0de0000004ULL /* stands for every signal trampoline */
#define IMAGE_GAP 0x6a9c0de000000006ULL /* stands where frames may be missing */
#define IMAGE_NOWHERE 0x0ff5c0de00000008ULL /* a jump to an address without code */
#define IMAGE_HIDDEN 0x41dde7000000000cULL /* a runtime's own frame, which is left out */
#define IMAGE_ANONYMOUS 1ULL /* a bit */

/* For anonymous memory the offset is the address. */
struct mapping {
	__u64 start, size, offset, image;
};

/* The offset is that of the instruction: for a return address, of the call's last byte. */
struct frame {
	__u64 image, offset;
};

static inline struct frame frame_in(const struct mapping *mapping, __u64 address)
{
	return (struct frame){ mapping->image, address - mapping->start + mapping->offset };
}

/* Images are hashes, and so lie far apart. */
static inline __u64 frame_key(struct frame frame)
{
	return frame.image + frame.offset;
}

static inline __u64 hash_frame(__u64 hash, struct frame frame)
{
	return mix(hash, frame_key(frame));
}
