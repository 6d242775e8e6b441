#include "unwind/spans.h"

#include "base/cleanup.h"
#include "base/util.h"
#include "code_signs.h"
#include "unwind/arch.h"
#include "unwind/cfi.h"
#include "unwind/derive.h"
#include "unwind/go.h"
#include "sym/instruction.h"

/* A pattern may straddle either end of the stretch. */
#define MARGIN 32
/* libdw cannot say where the next CFI starts, so gaps are probed. Functions are aligned to this. */
#define GAP_STRIDE 8
/* The dynamic linker's entry point has no CFI, and makes its calls within this many bytes. */
#define ENTRY_SIZE 64
/* How much code before and after a chunk is read to work out the chunk's rules. */
#define DERIVE_BEFORE 65536
#define DERIVE_AFTER 16384

static const struct unwind_rule by_frame_pointer = { .kind = RULE_FRAME_POINTER };
static const struct unwind_rule outermost = { .kind = RULE_END };

struct survey {
	struct objfile *file;
	struct code_segment segment;
	uint64_t bias; /* address minus offset */
	uint64_t from, to; /* the offsets that are wanted, which lie in one chunk */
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

/* `rule` holds from `start` to `end`, and around that what was said before. */
static void overlay(struct survey *survey, uint64_t start, uint64_t end,
		    const struct unwind_rule *rule)
{
	span_list old = survey->spans;

	if (start >= survey->to || end <= survey->from || start >= end)
		return;
	survey->spans = (span_list){};
	for (size_t i = 0; i < old.len && old.at[i].offset < start; i++)
		vec_push(&survey->spans, old.at[i]);
	note(survey, start, rule);
	vec_each(span, &old)
		note(survey, MAX(span->offset, end), &span->rule);
	vec_free(&old);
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

static uint64_t start_of_gap(const struct survey *survey, uint64_t inside, uint64_t limit)
{
	struct unwind_rule rule;
	uint64_t at = inside, end;

	while (at > limit && !rule_at(survey, at, &rule, &end))
		at = MAX((at - 1) & ~(GAP_STRIDE - UINT64_C(1)), limit);
	while (at < inside && rule_at(survey, at, &rule, &end))
		at = MIN(end, inside);
	return at;
}

/*
 * A file rebuilt from memory has no code. Where its CFI ends comes either this pattern, padding or
 * a function's entry, and the pattern's rule is right for all three.
 */
static size_t presume_code(uint8_t *code, size_t size)
{
	for (const struct code_pattern *pattern = arch_code_patterns; pattern->size; pattern++) {
		if (pattern->starts_gap && pattern->size <= size) {
			memcpy(code, pattern->bytes, pattern->size);
			return pattern->size;
		}
	}
	return 0;
}

/* The same code is read whichever part of the chunk is wanted, so that the rules are the same. */
static void derive_gap(struct survey *survey, uint64_t start, uint64_t end)
{
	const struct code_segment *segment = &survey->segment;
	uint64_t chunk = survey->from - survey->from % CHUNK_SIZE;
	uint64_t first = MAX(segment->offset, chunk - MIN(chunk, DERIVE_BEFORE));
	uint64_t limit = MIN(segment->offset + segment->size, chunk + CHUNK_SIZE + DERIVE_AFTER);
	autofree uint8_t *code = NULL;
	span_list derived;

	first = start_of_gap(survey, start, first);
	limit = end_of_gap(survey, end - 1, limit);
	code = xcalloc(limit - first, 1);
	derived = derive_spans(code, objfile_read(survey->file, first, code, limit - first));
	vec_each(span, &derived)
		if (first + span->offset < end)
			note(survey, MAX(first + span->offset, start), &span->rule);
	vec_free(&derived);
}

/* Most gaps only align the next function. */
static bool is_padding(const uint8_t *code, size_t size)
{
	struct instruction instruction;

	for (size_t at = 0; at < size; at += instruction.size) {
		instruction = arch_decode(code, at, size);
		if (instruction.flow != FLOW_PADDING && instruction.flow != FLOW_STOP)
			return false;
	}
	return true;
}

static void note_gap(struct survey *survey, uint64_t start, uint64_t end, bool after_rules,
		     bool before_rules)
{
	autofree uint8_t *code = xcalloc(end - start, 1);
	size_t size = objfile_read(survey->file, start, code, end - start);
	uint64_t entry = objfile_entry(survey->file) - survey->bias;

	note(survey, start, &by_frame_pointer);
	if (start < survey->to && end > survey->from &&
	    !(after_rules && before_rules && is_padding(code, size)))
		derive_gap(survey, start, end);
	size = size ?: presume_code(code, end - start);
	for (size_t at = 0; at < size; at++) {
		const struct code_pattern *pattern =
			pattern_at(code + at, size - at, after_rules && !at);

		if (pattern)
			overlay(survey, start + at - MIN(at, pattern->before),
				start + at + pattern->size + pattern->after, &pattern->rule);
	}
	if (objfile_entry(survey->file) && entry < end && entry + ENTRY_SIZE > start &&
	    (entry >= start || !after_rules))
		overlay(survey, MAX(entry, start), entry + ENTRY_SIZE, &outermost);
}

static void note_fiber_bases(struct survey *survey, uint64_t start, uint64_t end)
{
	autofree uint8_t *code = xcalloc(end - start, 1);
	size_t size = objfile_read(survey->file, start, code, end - start);
	__u64 before;

	for (const struct code_pattern *base = arch_fiber_bases; base->size; base++) {
		for (size_t at = sizeof(before); at < size; at++) {
			const uint8_t *found =
				memmem(code + at, size - at, base->bytes, base->size);

			if (!found)
				break;
			at = found - code;
			memcpy(&before, found - sizeof(before), sizeof(before));
			if (!arch_ends_in_call(before))
				overlay(survey, start + at - 1, start + at,
					&(struct unwind_rule){ .kind = RULE_BASE });
		}
	}
}

static void survey_segment(struct survey *survey, const struct code_segment *segment)
{
	uint64_t first = MAX(segment->offset, survey->from - MIN(survey->from, MARGIN));
	uint64_t limit = MIN(segment->offset + segment->size, survey->to + MARGIN);

	if (first >= limit)
		return;
	survey->segment = *segment;
	survey->bias = segment->address - segment->offset;
	for (uint64_t at = first, end; at < limit; at = end) {
		struct unwind_rule rule;

		if (rule_at(survey, at, &rule, &end)) {
			note(survey, at, &rule);
		} else {
			end = end_of_gap(survey, at, limit);
			note_gap(survey, at, end, at > first, end < limit);
		}
	}
	note(survey, limit, &by_frame_pointer);
	note_fiber_bases(survey, first, limit);
}

span_list spans_of(struct objfile *file, uint64_t from, uint64_t to)
{
	struct survey survey = { .file = file, .to = from };
	struct code_segment segment;

	while (survey.to < to) {
		survey.from = survey.to;
		survey.to += MIN(to - survey.from, CHUNK_SIZE - survey.from % CHUNK_SIZE);
		note(&survey, survey.from, &by_frame_pointer);
		for (size_t i = 0; file && objfile_segment(file, i, &segment); i++) {
			segment = objfile_text(file, segment);
			survey_segment(&survey, &segment);
		}
	}
	return survey.spans;
}
