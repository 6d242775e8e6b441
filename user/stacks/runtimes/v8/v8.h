/* What the files for V8 share. */
#pragma once

#include "stacks/runtimes/runtime.h"

#define V8_MOST_BYTECODES 256
#define V8_OPERAND_SCALES 3
#define V8_SCRIPTS_KEPT 64

/* What only the loader needs, as in struct v8_layout. */
struct v8 {
	uint16_t name; /* SharedFunctionInfo */
	uint16_t first_variable; /* the slot of a ScopeInfo */
	uint16_t bytecode_positions, bytecode_start; /* BytecodeArray */
	uint16_t code_data, code_positions, code_start, code_size, code_flags; /* Code */
	uint16_t literals, own_function, inlinings; /* indices in the data of optimised code */
	uint16_t scope_type, code_type, map_type, table_type; /* instance types */
	uint16_t stream_type; /* 0 where the instructions lie in the Code itself */
	uint16_t baseline_kind;
	size_t bytecodes; /* 0 if the file does not export their sizes */
	uint8_t bytecode_sizes[V8_OPERAND_SCALES * V8_MOST_BYTECODES];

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

/* In code.c. */
#define V8_NOWHERE UINT32_MAX

/* A function, and a position in its script or V8_NOWHERE. */
struct v8_place {
	uint64_t shared;
	uint32_t position;
};

typedef VEC(struct v8_place) v8_places;

/* Adds the places of a frame, the innermost first. False if it is not that of `facts->shared`. */
bool v8_find_places(const struct v8_heap *heap, const struct v8_facts *facts, bool lines,
		    v8_places *places);

/* In layout.c. */
enum recognition v8_recognise(struct installation *found, const struct candidate *candidate);
