/* Frames and stacks. Both are interned, so equal ones of one pool are equal as pointers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/intern.h"
#include "base/vec.h"

enum frame_kind {
	/* A function, which the frame's name names. */
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_JIT, /* machine code that a runtime made, and named in a perf map */
	FRAME_SCRIPT, /* a function of the language that a runtime interprets */
	/* Code without a symbol. The name is its file's, and the offset says where in that. */
	FRAME_UNNAMED,
	/* No code, but a remark on the stack. */
	FRAME_TRUNCATED, /* the frames from here to the root are missing */
	FRAME_LOST, /* the whole stack is missing */
	FRAME_NOT_SAMPLED,
	FRAME_NEW_THREAD,
	FRAME_GAP, /* frames may be missing between its two neighbours */
	FRAME_SIGNAL, /* the frames nearer the leaf are those of a signal's handler */
	FRAME_FOREIGN, /* a runtime's remark, or another tool's in a saved file: [unknown] */
};

/* Whose function a script frame is. */
enum frame_origin {
	ORIGIN_PROGRAM,
	ORIGIN_PACKAGE, /* of a library that was installed for the program */
	ORIGIN_RUNTIME,
	ORIGINS,
};

/* In a saved stack: a script of the program, of a library, or of the runtime. */
#define ORIGIN_LETTERS "slr"

/* What a runtime makes of a stack that waits. */
enum frame_wait {
	WAITS_UNSAID,
	WAITS_FOR_LOCK,
	WAITS_FOR_TURN, /* at a lock whose waiters each sleep on a futex of their own */
	WAITS_FOR_CONDITION,
	WAITS_FOR_TIME,
	WAITS_FOR_THREAD,
	WAITS_FOR_WORK,
	WAITS_FOR_SAFEPOINT,
	/* Only goroutines wait for these. */
	WAITS_FOR_CHANNEL,
	WAITS_FOR_CHANNEL_ROOM,
	WAITS_FOR_SELECT,
	WAITS_FOR_NETWORK,
	FRAME_WAITS,
};

/* A file of code, or the kernel. Its addresses are offsets in the file. */
struct code_file {
	const char *path;
	const char *build_id; /* NULL without one */
};

/* Where a frame's code is. An inlined function has the place of the one that it is inlined in. */
struct code_place {
	const struct code_file *file; /* NULL for JIT code, and unless a format needs places */
	uint64_t offset; /* 0 without a file, unless the frame is unnamed */
};

/* Only out/frames.h makes text of a frame. Compared bytewise. */
struct stack_frame {
	const char *name; /* with neither a line nor an offset */
	const char *source; /* the source file's name; NULL if it is unknown or was not asked for */
	struct code_place place;
	uint32_t line;
	uint8_t kind; /* an enum frame_kind */
	uint8_t inlined; /* into the next frame; it is only set together with places */
	uint8_t origin; /* an enum frame_origin */
	uint8_t waits_for; /* an enum frame_wait, in the innermost frame of a stack */
};

struct stack {
	size_t depth;
	const struct stack_frame *frames[]; /* leaf first */
};

typedef VEC(const struct stack_frame *) frame_list;

/* How much of a frame a copy keeps. Each level includes those before it. */
enum frame_detail {
	DETAIL_FUNCTION,
	DETAIL_LINE,
	DETAIL_PLACE,
};

/* Interns the frame's strings and its file too. */
const struct stack_frame *frame_intern(struct pool *pool, struct stack_frame frame);
/* The name of a kind from FRAME_TRUNCATED to FRAME_SIGNAL. */
const char *frame_mark_name(enum frame_kind kind);
const struct stack_frame *frame_mark(struct pool *pool, enum frame_kind kind);
/* NULL for WAITS_UNSAID. */
const char *frame_wait_name(enum frame_wait wait);

static inline bool frame_is_function(const struct stack_frame *frame)
{
	return frame->kind < FRAME_UNNAMED;
}

static inline enum frame_wait stack_waits_for(const struct stack *stack)
{
	return stack->depth ? stack->frames[0]->waits_for : WAITS_UNSAID;
}

/* The frames must be of the same pool. */
const struct stack *stack_intern(struct pool *pool, const struct stack_frame *const *frames,
				 size_t depth);
/* Takes a stack of any pool. Copies that differed only in what they drop become one. */
const struct stack *stack_copy(struct pool *pool, const struct stack *stack,
			       enum frame_detail detail);
/* The stack must be of the same pool. */
const struct stack *stack_with_wait(struct pool *pool, const struct stack *stack,
				    enum frame_wait wait);
bool stack_has_scripts(const struct stack *stack);
bool stack_is_complete(const struct stack *stack);
