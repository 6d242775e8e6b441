/* Tells V8's version. Its v8dbg_ variables have some of the offsets, and a table has the rest. */
#include <stdio.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "stacks/runtimes/v8/v8.h"

#define VERSION_SYMBOL(part) "_ZN2v88internal7Version6" part "_E"
#define BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

/* Those of node 18, 20, 22 and 24. */
/* clang-format off */
const struct v8_release v8_releases[V8_RELEASES] = {
	{ 10, 2, .bytecode_positions = 32, .code_data = 16, .code_positions = 24,
	  .code_size = 40, .code_flags = 48, .literals = 2, .own_function = 6, .inlinings = 7,
	  .operands = "2103113131111111115334111112", .beginnings = { 3, 3 }, .frames = { 18, 18 } },
	{ 11, 3, .bytecode_positions = 32, .code_data = 16, .code_positions = 24, .code_start = 40,
	  .code_size = 56, .code_flags = 48, .literals = 2, .own_function = 6, .inlinings = 7,
	  .operands = "103311313111112111111115333401111121",
	  .beginnings = { 2, 3 }, .frames = { 23, 24 }, .repeats = true },
	{ 12, 4, .bytecode_positions = 24, .code_data = 8, .code_positions = 16, .code_start = 40,
	  .code_size = 52, .code_flags = 48, .literals = 2, .own_function = 6, .inlinings = 7,
	  .operands = "5333213432103311111111111111111101111121",
	  .beginnings = { 12, 13 }, .frames = { 0, 1 }, .repeats = true },
	{ 13, 6, .bytecode_positions = 24, .code_data = 8, .code_positions = 16, .code_start = 40,
	  .code_size = 56, .code_flags = 52, .literals = 3, .own_function = 7, .inlinings = 8,
	  .safepoint_count = 4, .operands = "643321343331003311101111111111111111101111121",
	  .beginnings = { 14, 15 }, .frames = { 0, 1 }, .repeats = true },
};
/* clang-format on */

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

static void read_own(struct search *search, const struct v8_release *release, struct v8 *own)
{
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
	/* It is padded to the alignment of code, which differs between architectures. */
	own->code_header =
		own->stream_type ? 0 : constant(search, "v8dbg_class_Code__instruction_start__");
	own->baseline_kind = constant(search, "v8dbg_CodeKindBaseline");
	own->release = release;
}

/* Only lines need them. Node 24 does not export them, but is seldom stripped. */
static void read_bytecode_sizes(const struct candidate *candidate, struct v8 *own)
{
	const Elf64_Sym *sizes = exports_find(&candidate->exports, BYTECODE_SIZES);
	cleanup_with(exports_free) struct exports all = {};

	if (!sizes && candidate->file) {
		all = objfile_exports(candidate->file, true);
		sizes = exports_find(&all, BYTECODE_SIZES);
	}
	if (sizes && sizes->st_size <= sizeof(own->bytecode_sizes) &&
	    candidate_read(candidate, sizes->st_value, own->bytecode_sizes, sizes->st_size))
		own->bytecodes = sizes->st_size / V8_OPERAND_SCALES;
}

enum recognition v8_recognise(struct installation *found, const struct candidate *candidate)
{
	struct search search = { candidate, RUNTIME_IS_KNOWN };
	const struct v8_release *release = NULL;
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
	for (size_t i = 0; i < ARRAY_SIZE(v8_releases); i++)
		if (v8_releases[i].major == major && v8_releases[i].minor == minor)
			release = &v8_releases[i];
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
	if (candidate->lines)
		read_bytecode_sizes(candidate, found->own);
	return search.outcome;
}
