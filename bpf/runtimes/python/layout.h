/* Where CPython keeps what a walk needs, and what the walk tells the loader. */
#pragma once

#include "abi/types.h"

#define PYTHON_NAME_BYTES 256
#define PYTHON_FILE_BYTES 512
#define PYTHON_TABLE_BYTES 2048
/* So much is read of a thread's state, of a code object and of a frame. */
#define PYTHON_STATE_BYTES 256
#define PYTHON_CODE_BYTES 160
#define PYTHON_FRAME_BYTES 112

/* Members of 16 bits are offsets in the structure that their comment names. */
struct python_layout {
	__u64 runtime, code_type; /* the addresses of _PyRuntime and PyCode_Type */
	__u16 minor, frame_bytes; /* the version, and how much of a frame holds all that is read */
	__u16 first_interpreter; /* _PyRuntimeState */
	__u16 next_interpreter, first_thread; /* PyInterpreterState */
	__u16 gil; /* up to 3.11 in the runtime; from then on, a pointer in the interpreter */
	__u16 next_thread, interpreter, thread_id, top_frame; /* PyThreadState */
	__u16 current_frame; /* _PyCFrame, to which `top_frame` leads in 3.11 and 3.12 */
	__u16 previous, code, instruction, owner, locals; /* a frame */
	__u16 name, file, line_table, first_line, bytecode; /* PyCodeObject */
	__u16 ascii_text, compact_text; /* a string */
};

/* The characters of a string, of `width` bytes each. */
struct python_text {
	__u16 size, width;
};

/* A function. A long line table comes in further records, which differ only in the table. */
struct python_facts {
	struct python_text name_text, file_text;
	__u32 first_line, table_at;
	__u64 name[PYTHON_NAME_BYTES / 8], file[PYTHON_FILE_BYTES / 8];
	__u64 table[PYTHON_TABLE_BYTES / 8];
};

/* In a frame's position: the outermost of the frames that one call of the interpreter runs. */
#define PYTHON_ENDS_RUN (1ULL << 32)
/* In that of the frame IMAGE_SCRIPTS. */
#define PYTHON_AWAITS_GIL 1
