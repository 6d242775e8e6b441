/* Tells CPython's version, and where that keeps things. From 3.13 on it publishes its offsets. */
#include <stdio.h>

#include "base/util.h"
#include "stacks/runtimes/python/python.h"

#define OLDEST 9
#define FIRST_TO_PUBLISH 13
#define NEWEST 14
#define FINAL_RELEASE 0xf

/* clang-format off */
static const struct python_layout tabled[FIRST_TO_PUBLISH - OLDEST] = {
	{ .first_interpreter = 32, .first_thread = 8, .gil = 352,
	  .next_thread = 8, .interpreter = 16, .thread_id = 176, .top_frame = 24,
	  .previous = 24, .code = 32, .instruction = 104, .locals = 360, .frame_bytes = 112,
	  .name = 112, .file = 104, .line_table = 120, .first_line = 40 },
	{ .first_interpreter = 32, .first_thread = 8, .gil = 352,
	  .next_thread = 8, .interpreter = 16, .thread_id = 176, .top_frame = 24,
	  .previous = 24, .code = 32, .instruction = 96, .locals = 352, .frame_bytes = 104,
	  .name = 112, .file = 104, .line_table = 120, .first_line = 40 },
	{ .first_interpreter = 40, .first_thread = 16, .gil = 360,
	  .next_thread = 8, .interpreter = 16, .thread_id = 152, .top_frame = 56, .current_frame = 8,
	  .previous = 48, .code = 32, .instruction = 56, .owner = 69, .locals = 72, .frame_bytes = 72,
	  .name = 128, .file = 112, .line_table = 136, .first_line = 72, .bytecode = 184 },
	{ .first_interpreter = 40, .first_thread = 72, .gil = 384,
	  .next_thread = 8, .interpreter = 16, .thread_id = 136, .top_frame = 56, .current_frame = 0,
	  .previous = 8, .code = 0, .instruction = 56, .owner = 70, .locals = 72, .frame_bytes = 72,
	  .name = 128, .file = 112, .line_table = 136, .first_line = 68, .bytecode = 192 },
};
/* clang-format on */

/* Where _Py_DebugOffsets has each offset, in 3.13 and in 3.14, and what that must stay below. */
#define PUBLISHED(member, limit, ...) \
	{ \
		offsetof(struct python_layout, member), limit, \
		{ \
			__VA_ARGS__ \
		} \
	}

static const struct {
	size_t member, limit;
	uint16_t at[NEWEST - FIRST_TO_PUBLISH + 1];
} published[] = {
	PUBLISHED(first_interpreter, UINT16_MAX, 40, 40),
	PUBLISHED(next_interpreter, UINT16_MAX, 64, 64),
	PUBLISHED(first_thread, UINT16_MAX, 72, 72),
	PUBLISHED(gil, UINT16_MAX, 112, 120),
	PUBLISHED(next_thread, PYTHON_STATE_BYTES, 168, 192),
	PUBLISHED(interpreter, PYTHON_STATE_BYTES, 176, 200),
	PUBLISHED(top_frame, PYTHON_STATE_BYTES, 184, 208),
	PUBLISHED(thread_id, PYTHON_STATE_BYTES, 192, 216),
	PUBLISHED(previous, PYTHON_FRAME_BYTES, 232, 256),
	PUBLISHED(code, PYTHON_FRAME_BYTES, 240, 264),
	PUBLISHED(instruction, PYTHON_FRAME_BYTES, 248, 272),
	PUBLISHED(locals, PYTHON_FRAME_BYTES, 256, 280),
	PUBLISHED(owner, PYTHON_FRAME_BYTES, 264, 288),
	PUBLISHED(file, PYTHON_CODE_BYTES, 280, 320),
	PUBLISHED(name, PYTHON_CODE_BYTES, 296, 336),
	PUBLISHED(line_table, PYTHON_CODE_BYTES, 304, 344),
	PUBLISHED(first_line, PYTHON_CODE_BYTES, 312, 352),
	PUBLISHED(bytecode, UINT16_MAX, 344, 384),
};

union debug_offsets {
	struct {
		char cookie[8];
		uint64_t version, free_threaded;
	};
	uint64_t words[64];
};

static bool take_published(const union debug_offsets *offsets, struct python_layout *layout)
{
	if (memcmp(offsets->cookie, "xdebugpy", sizeof(offsets->cookie)) != 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(published); i++) {
		uint64_t offset =
			offsets->words[published[i].at[layout->minor - FIRST_TO_PUBLISH] / 8];

		if (offset >= published[i].limit)
			return false;
		*(__u16 *)((char *)layout + published[i].member) = offset;
	}
	layout->frame_bytes = layout->locals;
	return true;
}

/* As Py_Version has it, which came with 3.11. Before that, new functions tell the version. */
static bool read_version(const struct candidate *candidate, uint32_t *version, char *text)
{
	uint64_t address = candidate_symbol(candidate, "Py_Version");
	unsigned int minor = candidate_symbol(candidate, "Py_NewRef")	    ? 10 :
			     candidate_symbol(candidate, "PyFrame_GetCode") ? 9 :
									      0;

	*version = 3U << 24 | minor << 16 | FINAL_RELEASE << 4;
	if (address && !candidate_read(candidate, address, version, sizeof(*version)))
		return false;
	if (address)
		snprintf(text, VERSION_SIZE, "%u.%u.%u%s", *version >> 24, *version >> 16 & 0xff,
			 *version >> 8 & 0xff,
			 (*version >> 4 & 0xf) == FINAL_RELEASE ? "" : " (a pre-release)");
	else if (minor)
		snprintf(text, VERSION_SIZE, "3.%u", minor);
	else
		snprintf(text, VERSION_SIZE, "older than 3.9");
	return true;
}

static enum recognition read_layout(struct installation *found, const struct candidate *candidate,
				    unsigned int minor)
{
	struct python_layout *layout = &found->table.layout.python;
	union debug_offsets offsets;
	size_t length = strlen(found->version);

	*layout = minor < FIRST_TO_PUBLISH ? tabled[minor - OLDEST] : (struct python_layout){};
	layout->minor = minor;
	layout->runtime = candidate_symbol(candidate, "_PyRuntime");
	layout->code_type = candidate_symbol(candidate, "PyCode_Type");
	layout->ascii_text = minor < 12 ? 48 : 40;
	layout->compact_text = minor < 12 ? 72 : 56;
	if (!layout->runtime || !layout->code_type)
		return RUNTIME_IS_UNKNOWN;
	if (minor < FIRST_TO_PUBLISH)
		return RUNTIME_IS_KNOWN;
	if (!candidate_read(candidate, layout->runtime, &offsets, sizeof(offsets)))
		return RUNTIME_IS_UNREADABLE;
	if (offsets.free_threaded)
		snprintf(found->version + length, VERSION_SIZE - length, " (free-threaded)");
	return !offsets.free_threaded && take_published(&offsets, layout) ? RUNTIME_IS_KNOWN :
									    RUNTIME_IS_UNKNOWN;
}

enum recognition python_recognise(struct installation *found, const struct candidate *candidate)
{
	const Elf64_Sym *loop = exports_find(&candidate->exports, "_PyEval_EvalFrameDefault");
	struct python *python = found->own;
	unsigned int minor;
	uint32_t version;

	if (!loop && !candidate_symbol(candidate, "PyEval_EvalFrameEx"))
		return RUNTIME_IS_OTHER;
	if (!read_version(candidate, &version, found->version))
		return RUNTIME_IS_UNREADABLE;
	minor = version >> 16 & 0xff;
	if (!loop || version >> 24 != 3 || minor < OLDEST || minor > NEWEST ||
	    (version >> 4 & 0xf) != FINAL_RELEASE)
		return RUNTIME_IS_UNKNOWN;
	for (int i = RUNTIME_SEGMENTS - 1; i >= 0; i--)
		if (loop->st_value - found->table.segments[i].skew < found->table.segments[i].end)
			python->loop_offset = loop->st_value - found->table.segments[i].skew;
	python->loop_size = loop->st_size;
	found->table.layout.kind = RUNTIME_PYTHON;
	found->table.layout.trust_ns = NS_PER_MS;
	return read_layout(found, candidate, minor);
}
