/* What the files for V8 share. */
#pragma once

#include "stacks/runtimes/runtime.h"

#define V8_MOST_BYTECODES 256
#define V8_OPERAND_SCALES 3
#define V8_SCRIPTS_KEPT 64
#define V8_BUILTINS_KEPT 256

/* What a version of V8 does not publish. */
struct v8_release {
	int32_t major, minor;
	uint16_t bytecode_positions; /* in a BytecodeArray */
	uint16_t code_data, code_positions, code_start, code_size, code_flags; /* in a Code */
	uint16_t literals, own_function, inlinings; /* indices in the data of optimised code */
	uint16_t safepoint_count; /* in the table of safepoints */

	/* Of translations. */
	const char *operands; /* for each opcode, a digit that says how many it has */
	uint8_t beginnings[2], frames[2]; /* the opcodes that begin one, and an interpreted frame */
	bool repeats; /* one may repeat parts of another */
};

#define V8_RELEASES 4
extern const struct v8_release v8_releases[V8_RELEASES];

/* What only the loader needs, as in struct v8_layout. */
struct v8 {
	const struct v8_release *release;
	uint16_t name; /* SharedFunctionInfo */
	uint16_t first_variable; /* the slot of a ScopeInfo */
	uint16_t bytecode_start; /* BytecodeArray */
	uint16_t scope_type, code_type, map_type, table_type; /* instance types */
	uint16_t stream_type; /* 0 where the instructions lie in the Code itself */
	uint16_t code_header; /* and then, how far in */
	uint16_t baseline_kind;
	size_t bytecodes; /* 0 if the file does not export their sizes */
	uint8_t bytecode_sizes[V8_OPERAND_SCALES * V8_MOST_BYTECODES];

	/* Places in a copy of the builtins, from which a search for code is long and in vain. */
	uint64_t builtins[V8_BUILTINS_KEPT];
	/* Where the lines of some scripts end, by the script's id. */
	struct v8_lines {
		uint64_t key;
		VEC(uint32_t) ends;
	} scripts[V8_SCRIPTS_KEPT];
};

/* One process's heap. Objects are given as V8 points to them, by their address plus one. */
struct v8_heap {
	struct remote *remote;
	const struct v8_layout *layout;
	struct v8 *own;
};

/* In heap.c. */
uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset);
/* Of an array. */
uint64_t v8_element(const struct v8_heap *heap, uint64_t array, uint64_t index);
/* V8_NO_TYPE for a small integer, or if there is no object. It does not count as a failure. */
uint32_t v8_type(const struct v8_heap *heap, uint64_t object);
#define V8_NO_TYPE UINT32_MAX
/* NULL unless it is a string. The caller frees it. */
char *v8_text(const struct v8_heap *heap, uint64_t string);
/* From 1; or 0 if the script's source cannot be read. */
uint32_t v8_line(const struct v8_heap *heap, uint64_t script, uint32_t position);

static inline int32_t v8_integer(uint64_t word)
{
	return (int32_t)(word >> 32);
}

#define V8_NOWHERE UINT32_MAX

/* Machine code. `code` is its Code object, or 0 if none was found. */
struct v8_code {
	uint64_t code, start, end, positions;
	unsigned int kind;
};

struct v8_stream {
	struct remote *remote;
	uint64_t at, end;
};

/* In positions.c. */
struct v8_stream v8_open_bytes(const struct v8_heap *heap, uint64_t array);
uint64_t v8_take_number(struct v8_stream *stream);
/* The last SourcePosition of the table up to `offset`, or 0. */
uint64_t v8_position_at(const struct v8_heap *heap, uint64_t table, uint64_t offset);
/* 0 if the function has none. */
uint64_t v8_bytecode_of(const struct v8_heap *heap, uint64_t shared);
/* These two give a position in the script, or V8_NOWHERE. */
uint32_t v8_position_in_bytecode(const struct v8_heap *heap, uint64_t bytecode, uint64_t offset);
uint32_t v8_position_in_baseline(const struct v8_heap *heap, struct v8_code found,
				 const struct v8_facts *facts);

/* A SourcePosition has both parts plus one. With its lowest bit set, it is in V8's own source. */
static inline uint32_t v8_script_position(uint64_t position)
{
	return position & 1 ? V8_NOWHERE : (uint32_t)(position >> 1 & 0x3fffffff) - 1;
}

static inline uint32_t v8_inlining(uint64_t position)
{
	return position >> 31 & 0xffff;
}

/* A function, and a position in its script or V8_NOWHERE. No function stands for unknown ones. */
struct v8_place {
	uint64_t shared;
	uint32_t position;
};

typedef VEC(struct v8_place) v8_places;

/*
 * In code.c and optimised.c. They add the places of a frame, the innermost first, and return false
 * if it is not that of `facts->shared`.
 */
bool v8_find_places(const struct v8_heap *heap, const struct v8_facts *facts, bool lines,
		    v8_places *places);
bool v8_add_optimised(const struct v8_heap *heap, struct v8_code found,
		      const struct v8_facts *facts, bool lines, v8_places *places);

/* In layout.c. */
enum recognition v8_recognise(struct installation *found, const struct candidate *candidate);
