/*
 * Unwind rules, and the tables that hold them.
 *
 * A file's code is divided into chunks, whose rules the loader works out when a stack first passes
 * through them. `unwind_chunks` leads from a chunk to its run of sorted rows in `unwind_rows`, and
 * a row to one of the few distinct rules. Nothing is ever changed or removed, and all is keyed by
 * file and offset, so it serves every process and no cache of it can go stale.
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
	RULE_FRAME_POINTER, /* no CFI: follow the chain of frame records */
	RULE_CFI,
	RULE_PLAIN, /* CFI of the usual sort: a CFA from SP or FP, and all that is saved near it */
	RULE_LEAF, /* as CFI in the innermost frame, by frame pointer in any other */
	RULE_SIGNAL, /* a trampoline: the interrupted registers lie on the stack */
	RULE_END, /* the outermost frame */
	RULE_UNKNOWN, /* CFI that a rule cannot express */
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
	WALK_ENDS,
};

struct unwind_cursor {
	__u64 pc, sp, fp, aux;
	__u64 signal_frame; /* where the registers are, if not in `registers` */
	bool interrupted; /* pc is not a return address, and all registers are known */
	bool by_frame_pointer; /* how this frame was reached */
	bool unreadable, astray;
	__u32 unused;
	__u64 registers[REGISTER_COUNT];
};

/* Code that has an identity: a file, the vDSO, or one process's anonymous memory. */
#define IMAGE_VDSO 0x76d50c0de0000002ULL
#define IMAGE_SIGNAL 0x519a1c0de0000004ULL /* stands for every signal trampoline */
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
