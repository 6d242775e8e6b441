// runs-on: host arm64-6.12
/* Rules that are worked out from code, against those that the compiler wrote for the same code. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "code_signs.h"
#include "unwind/cfi.h"
#include "unwind/derive.h"
#include "sym/instruction.h"

struct score {
	size_t right, wrong, unknown;
};

static bool is_fp_based(const struct unwind_rule *rule)
{
	return rule->cfa_base == BASE_FP;
}

/* With a frame record, either register may be the base. The offsets from the CFA still compare. */
static bool agree(const struct unwind_rule *derived, const struct unwind_rule *truth)
{
	return (is_fp_based(derived) > is_fp_based(truth) ||
		(derived->cfa_base == truth->cfa_base &&
		 derived->cfa_offset == truth->cfa_offset)) &&
	       derived->ra_base == truth->ra_base && derived->ra_offset == truth->ra_offset &&
	       derived->fp_base == truth->fp_base && derived->fp_offset == truth->fp_offset;
}

/* Every call that the file's CFI covers counts once. */
static struct score score_calls(const char *path)
{
	struct score score = {};
	struct instruction instruction;
	autofree uint8_t *code = NULL;
	struct code_segment segment;
	const struct span *span;
	struct objfile *file;
	span_list spans;

	assert_int_equal(objfile_open_path(path, NULL, &file), 0);
	assert_true(objfile_segment(file, 0, &segment));
	code = xcalloc(segment.size, 1);
	assert_int_equal(objfile_read(file, segment.offset, code, segment.size), segment.size);
	spans = derive_spans(code, segment.size);
	span = spans.at;
	for (size_t at = 0; at < segment.size; at += instruction.size) {
		struct unwind_rule truth;
		uint64_t end;
		__u64 last;

		instruction = arch_decode(code, at, segment.size);
		while (span + 1 < spans.at + spans.len && span[1].offset <= at)
			span++;
		if (instruction.flow != FLOW_CALL || at < sizeof(last) ||
		    !cfi_rule_at(objfile_eh_frame(file), segment.address + at, &truth, &end) ||
		    truth.kind != RULE_PLAIN)
			continue;
		memcpy(&last, code + at + instruction.size - sizeof(last), sizeof(last));
		assert_true(arch_ends_in_call(last));
		if (span->rule.kind != RULE_DERIVED)
			score.unknown++;
		else if (agree(&span->rule, &truth))
			score.right++;
		else
			score.wrong++;
		if (getenv("DBG") &&
		    !(span->rule.kind == RULE_DERIVED && agree(&span->rule, &truth)))
			printf("%s %lx got %d/%d fp %d want %d/%d fp %d\n",
			       span->rule.kind == RULE_DERIVED ? "WRONG" : "unk",
			       segment.address + at, span->rule.cfa_base, span->rule.cfa_offset,
			       span->rule.fp_offset, truth.cfa_base, truth.cfa_offset,
			       truth.fp_offset);
	}
	vec_free(&spans);
	objfile_free(file);
	return score;
}

static void agrees_with_the_cfi_of_the_c_library(UNUSED void **state)
{
	struct score score;
	Dl_info library;

	assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));
	score = score_calls(library.dli_fname);
	print_message("%zu calls right, %zu wrong, %zu unknown\n", score.right, score.wrong,
		      score.unknown);
	assert_true(score.right > 5000);
	assert_true(score.wrong * 500 < score.right);
	assert_true(score.unknown * 20 < score.right);
}

static void any_bytes_give_ordered_spans(UNUSED void **state)
{
	unsigned int seed = 1;

	for (int round = 0; round < 300; round++) {
		size_t size = 1 + rand_r(&seed) % 500;
		autofree uint8_t *code = xcalloc(size, 1);
		span_list spans;

		for (size_t i = 0; i < size; i++)
			code[i] = rand_r(&seed);
		spans = derive_spans(code, size);
		assert_int_equal(spans.at[0].offset, 0);
		for (size_t i = 1; i < spans.len; i++)
			assert_in_range(spans.at[i].offset, spans.at[i - 1].offset + 1, size - 1);
		vec_free(&spans);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_the_cfi_of_the_c_library),
		cmocka_unit_test(any_bytes_give_ordered_spans),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
