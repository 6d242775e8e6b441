#include "unwind/spans.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "unwind/arch.h"
#include "unwind/cfi.h"

/* A pattern may straddle either end of the stretch. */
#define MARGIN 32
/* libdw cannot say where the next CFI starts, so gaps are probed. Functions are aligned to this. */
#define GAP_STRIDE 8
/* The dynamic linker's entry point has no CFI, and makes its calls within this many bytes. */
#define ENTRY_SIZE 64

static const struct unwind_rule by_frame_pointer = { .kind = RULE_FRAME_POINTER };
static const struct unwind_rule outermost = { .kind = RULE_END };

struct survey {
	struct objfile *file;
	uint64_t bias; /* address minus offset */
	uint64_t from, to; /* the offsets that are wanted */
	span_list spans;
};

/* From `offset` on, `rule` holds. This overrides what was said of later offsets. */
static void note(struct survey *survey, uint64_t offset, const struct unwind_rule *rule)
{
	span_list *spans = &survey->spans;

	if (offset >= survey->to)
		return;
	offset = MAX(offset, survey->from);
	while (spans->len && spans->at[spans->len - 1].offset >= offset)
		spans->len--;
	if (!spans->len || memcmp(&spans->at[spans->len - 1].rule, rule, sizeof(*rule)) != 0)
		vec_push(spans, (struct span){ offset, *rule });
}

/* Past these, Go's frame pointers lead nowhere, or into a goroutine that has since moved on. */
static bool is_go_root(const char *name)
{
	static const char *const roots[] = { "goexit", "mcall",	    "mstart",
					     "rt0_go", "morestack", "clone" };
	const char *in_runtime = after_prefix(name, "runtime.");

	for (size_t i = 0; in_runtime && i < ARRAY_SIZE(roots); i++)
		if (streq(in_runtime, roots[i]))
			return true;
	return false;
}

/* Go keeps frame pointers, but its system call stubs make no frame. */
static bool go_rule_at(struct objfile *file, uint64_t address, struct unwind_rule *rule,
		       uint64_t *end)
{
	struct go_span span;

	if (!objfile_go_span(file, address, &span) || span.end <= address)
		return false;
	*end = span.end;
	if (is_go_root(span.name))
		*rule = outermost;
	else
		*rule = span.frame_size ? by_frame_pointer : arch_entry_rule;
	return true;
}

static bool rule_at(const struct survey *survey, uint64_t offset, struct unwind_rule *rule,
		    uint64_t *end)
{
	struct objfile *file = survey->file;
	uint64_t address = offset + survey->bias;

	if (!cfi_rule_at(objfile_eh_frame(file), address, rule, end) &&
	    !(objfile_is_go(file) ? go_rule_at(file, address, rule, end) :
				    cfi_rule_at(objfile_debug_frame(file), address, rule, end)))
		return false;
	*end = offset + MIN(*end - address, UINT32_MAX);
	return true;
}

static uint64_t end_of_gap(const struct survey *survey, uint64_t start, uint64_t limit)
{
	struct unwind_rule rule;
	uint64_t at = start, end;

	do
		at = MIN((at | (GAP_STRIDE - 1)) + 1, limit);
	while (at < limit && !rule_at(survey, at, &rule, &end));
	while (at > start + 1 && rule_at(survey, at - 1, &rule, &end))
		at--;
	return at;
}

static const struct code_pattern *pattern_at(const char *code, size_t size, bool starts_gap)
{
	for (const struct code_pattern *pattern = arch_code_patterns; pattern->size; pattern++)
		if (pattern->size <= size && (starts_gap || !pattern->starts_gap) &&
		    memcmp(code, pattern->bytes, pattern->size) == 0)
			return pattern;
	return NULL;
}

/*
 * A file rebuilt from memory has no code. Where its CFI ends comes either this pattern, padding or
 * a function's entry, and the pattern's rule is right for all three.
 */
static size_t presume_code(char *code, size_t size)
{
	for (const struct code_pattern *pattern = arch_code_patterns; pattern->size; pattern++) {
		if (pattern->starts_gap && pattern->size <= size) {
			memcpy(code, pattern->bytes, pattern->size);
			return pattern->size;
		}
	}
	return 0;
}

static void note_gap(struct survey *survey, uint64_t start, uint64_t end, bool after_rules)
{
	autofree char *code = xcalloc(end - start, 1);
	size_t size = objfile_read(survey->file, start, code, end - start) ?:
			      presume_code(code, end - start);
	uint64_t entry = objfile_entry(survey->file) - survey->bias;

	note(survey, start, &by_frame_pointer);
	for (size_t at = 0; at < size; at++) {
		const struct code_pattern *pattern =
			pattern_at(code + at, size - at, after_rules && !at);

		if (!pattern)
			continue;
		note(survey, start + at - MIN(at, pattern->before),
		     pattern->kind == RULE_LEAF ? &arch_entry_rule :
						  &(struct unwind_rule){ .kind = pattern->kind });
		note(survey, start + at + pattern->size + pattern->after, &by_frame_pointer);
	}
	if (objfile_entry(survey->file) && entry < end && entry + ENTRY_SIZE > start &&
	    (entry >= start || !after_rules)) {
		note(survey, MAX(entry, start), &outermost);
		note(survey, entry + ENTRY_SIZE, &by_frame_pointer);
	}
}

static void survey_segment(struct survey *survey, const struct code_segment *segment)
{
	uint64_t first = MAX(segment->offset, survey->from - MIN(survey->from, MARGIN));
	uint64_t limit = MIN(segment->offset + segment->size, survey->to + MARGIN);

	if (first >= limit)
		return;
	survey->bias = segment->address - segment->offset;
	for (uint64_t at = first, end; at < limit; at = end) {
		struct unwind_rule rule;

		if (rule_at(survey, at, &rule, &end)) {
			note(survey, at, &rule);
		} else {
			end = end_of_gap(survey, at, limit);
			note_gap(survey, at, end, at > first);
		}
	}
	note(survey, limit, &by_frame_pointer);
}

span_list spans_of(struct objfile *file, uint64_t from, uint64_t to)
{
	struct survey survey = { .file = file, .from = from, .to = to };
	struct code_segment segment;

	note(&survey, from, &by_frame_pointer);
	for (size_t i = 0; file && objfile_segment(file, i, &segment); i++)
		survey_segment(&survey, &segment);
	return survey.spans;
}
