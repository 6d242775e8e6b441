/* Where V8 keeps what a walk needs, and what the walk tells the loader. */
#pragma once

#include "abi/types.h"

/* These are the same in every version. A pointer to an object is its address plus one. */
#define V8_INSTANCE_TYPE 12
#define V8_SCRIPT_ID 64
#define V8_SLOT_CONTEXT (-8)
#define V8_SLOT_FUNCTION (-16)
#define V8_SLOT_BYTECODE (-32)
#define V8_SLOT_OFFSET (-40)

struct v8_layout {
	__u16 shared; /* in a JSFunction */
	__u16 script, literal_id; /* in a SharedFunctionInfo */
	__u16 shared_type, script_type, bytecode_type; /* instance types */
};

/* A frame. The loader reads the names, and believes them if `check` still holds afterwards. */
struct v8_facts {
	__u64 shared, check;
	__u64 bytecode; /* 0 if the frame has none in its slot */
	__u64 offset; /* the interpreter's, from the start of `bytecode`; or 0 */
	__u64 pc; /* that of the instruction, if it is in no file; or 0 */
	__u64 code; /* the bytes there */
	bool has_returned; /* the frame is not the innermost, so `pc` is in a call */
	bool is_stale; /* the thread has run since its stack was copied */
};

/* A script's id and a function's number in it tell the function from all others. */
static inline __u64 v8_function_check(__u32 script_id, __u32 literal_id)
{
	return (__u64)script_id << 32 | literal_id;
}
