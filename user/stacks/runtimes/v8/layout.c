/* Tells V8's version. Its v8dbg_ variables have some of the offsets, and a table has the rest. */
#include <stdio.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "stacks/runtimes/v8/v8.h"

#define VERSION_SYMBOL(part) "_ZN2v88internal7Version6" part "_E"
#define BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

/* Those of node 18, 20, 22 and 24. */
static const struct release {
	int32_t major, minor;
	uint16_t bytecode_positions, code_data, code_positions, code_start, code_size, code_flags;
	uint16_t literals, own_function, inlinings;
} releases[] = {
	{ 10, 2, 32, 16, 24, 128, 40, 48, 2, 6, 7 },
	{ 11, 3, 32, 16, 24, 40, 56, 48, 2, 6, 7 },
	{ 12, 4, 24, 8, 16, 40, 52, 48, 2, 6, 7 },
	{ 13, 6, 24, 8, 16, 40, 56, 52, 3, 7, 8 },
};

struct search {
	const struct candidate *candidate;
	enum recognition outcome;
};

/* The end of a variable's name is a type, which changes between versions. */
static int32_t constant(struct search *search, const char *prefix)
{
	const Elf64_Sym *symbol = exports_find_prefix(&search->candidate->exports, prefix);
	int32_t value = 0;

	if (!symbol)
		search->outcome = MIN(search->outcome, RUNTIME_IS_UNKNOWN);
	else if (!candidate_read(search->candidate, symbol->st_value, &value, sizeof(value)))
		search->outcome = RUNTIME_IS_UNREADABLE;
	return value;
}

static void read_walk(struct search *search, struct v8_layout *layout)
{
	layout->shared = constant(search, "v8dbg_class_JSFunction__shared__");
	layout->script = constant(search, "v8dbg_class_SharedFunctionInfo__script");
	layout->literal_id = constant(search, "v8dbg_class_SharedFunctionInfo__flags__") + 4;
	layout->shared_type = constant(search, "v8dbg_type_SharedFunctionInfo__");
	layout->script_type = constant(search, "v8dbg_type_Script__");
	layout->bytecode_type = constant(search, "v8dbg_type_BytecodeArray__");
}

static void read_own(struct search *search, const struct release *release, struct v8 *own)
{
	const Elf64_Sym *sizes = exports_find(&search->candidate->exports, BYTECODE_SIZES);

	own->name = constant(search, "v8dbg_class_SharedFunctionInfo__name_or_scope_info__");
	own->first_variable = constant(search, "v8dbg_scopeinfo_idx_first_vars");
	own->bytecode_start = constant(search, "v8dbg_class_BytecodeArray__data__");
	own->scope_type = constant(search, "v8dbg_type_ScopeInfo__");
	own->code_type = constant(search, "v8dbg_type_Code__");
	own->map_type = constant(search, "v8dbg_type_Map__");
	own->table_type = constant(search, release->major < 12 ? "v8dbg_type_ByteArray__" :
								 "v8dbg_type_TrustedByteArray__");
	own->stream_type =
		release->major > 10 ? constant(search, "v8dbg_type_InstructionStream__") : 0;
	own->baseline_kind = constant(search, "v8dbg_CodeKindBaseline");
	own->bytecode_positions = release->bytecode_positions;
	own->code_data = release->code_data;
	own->code_positions = release->code_positions;
	own->code_start = release->code_start;
	own->code_size = release->code_size;
	own->code_flags = release->code_flags;
	own->literals = release->literals;
	own->own_function = release->own_function;
	own->inlinings = release->inlinings;
	if (sizes && sizes->st_size <= sizeof(own->bytecode_sizes) &&
	    candidate_read(search->candidate, sizes->st_value, own->bytecode_sizes, sizes->st_size))
		own->bytecodes = sizes->st_size / V8_OPERAND_SCALES;
}

enum recognition v8_recognise(struct installation *found, const struct candidate *candidate)
{
	struct search search = { candidate, RUNTIME_IS_KNOWN };
	const struct release *release = NULL;
	int32_t major, minor;
	bool is_compressed;

	if (!exports_find_prefix(&candidate->exports, "v8dbg_") &&
	    !candidate_symbol(candidate, VERSION_SYMBOL("major")))
		return RUNTIME_IS_OTHER;
	major = constant(&search, VERSION_SYMBOL("major"));
	minor = constant(&search, VERSION_SYMBOL("minor"));
	is_compressed = constant(&search, "v8dbg_TaggedSizeLog2") == 2;
	snprintf(found->version, VERSION_SIZE, "%d.%d%s", major, minor,
		 is_compressed ? " (with compressed pointers)" : "");
	for (size_t i = 0; i < ARRAY_SIZE(releases); i++)
		if (releases[i].major == major && releases[i].minor == minor)
			release = &releases[i];
	if (!release || is_compressed)
		return MIN(search.outcome, RUNTIME_IS_UNKNOWN);
	found->table.layout = (struct runtime_layout){
		.kind = RUNTIME_V8,
		.on_stack = true,
		.trust_ns = NS_PER_MS,
		.slots = { V8_SLOT_FUNCTION, V8_SLOT_BYTECODE, V8_SLOT_OFFSET },
	};
	read_walk(&search, &found->table.layout.v8);
	read_own(&search, release, found->own);
	return search.outcome;
}
