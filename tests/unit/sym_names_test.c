#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "sym/demangle.h"
#include "sym/objfile.h"

static void demangles(void **state UNUSED)
{
	static const char *const names[][2] = {
		{ "_ZN4shop3payIlEET_S1_.cold", "shop::pay<long>" },
		{ "_ZThn8_N1A1fEi", "non-virtual thunk to A::f" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write" },
		{ "_RNvCs1234_4shop3pay", "shop::pay" },
		{ "clock_nanosleep@GLIBC_2.2.5", "clock_nanosleep" },
		{ "_Z9x", "_Z9x" },
		/* An unprinted binder of 62^10 lifetimes, which libiberty would count through. */
		{ "_RNvMINvC1a1bFGZZZZZZZZZZ_EuEu1c", "_RNvMINvC1a1bFGZZZZZZZZZZ_EuEu1c" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		autofree char *raw = xstrdup(names[i][0]);
		autofree char *name = NULL;

		strip_symbol_suffixes(raw);
		name = demangle(raw);
		assert_string_equal(name, names[i][1]);
	}
}

/* The names over all of a file's code, each run of one name once, with "-" for none. */
static void assert_layout(const char *variant, const char *expected)
{
	autofree char *path = xasprintf("%s/sym/shapes-%s", getenv("WORKLOADS"), variant);
	autofree char *text = NULL;
	struct code_segment code;
	struct pool pool = {};
	const char *last = "";
	struct objfile *file;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_int_equal(objfile_open_path(path, NULL, &file), 0);
	assert_true(objfile_segment(file, 0, &code));
	for (uint64_t at = 0; at < code.size; at++) {
		struct symbol symbol = { .name = "-" };

		objfile_symbolize(file, code.offset + at, false, &pool, &symbol, 1);
		if (!streq(symbol.name, last))
			fprintf(out, "%s ", symbol.name);
		last = symbol.name;
	}
	fclose(out);
	assert_string_equal(text, expected);
	objfile_free(file);
	pool_free(&pool);
}

static void assembly_symbols_and_stubs(void **state UNUSED)
{
	static const char *const variants[] = { "x86", "x86-ibt", "arm64", "arm64-bti" };

	for (size_t i = 0; i < ARRAY_SIZE(variants); i++)
		assert_layout(variants[i], "unsized - sized - untyped - first_import@plt "
					   "shop::import@plt last_import@plt ");
}

/* An unstripped program also has its frame sizes in .debug_frame, which libdw decodes. */
static void go_frame_sizes_agree_with_dwarf(void **state UNUSED)
{
	autofree char *path = xasprintf("%s/sym/go-dwarf", getenv("WORKLOADS"));
	uint64_t return_slot = UINT64_MAX; /* the same everywhere: 8 on x86, 0 on arm64 */
	struct code_segment code;
	struct objfile *file;
	int compared = 0;

	assert_int_equal(objfile_open_path(path, NULL, &file), 0);
	assert_true(objfile_segment(file, 0, &code));
	for (uint64_t at = code.address; at < code.address + code.size; at += 100) {
		autofree Dwarf_Frame *frame = NULL;
		struct go_span span;
		Dwarf_Op *cfa;
		size_t count;

		if (!objfile_go_span(file, at, &span))
			continue;
		assert_int_equal(
			dwarf_cfi_addrframe(objfile_debug_frame(file), span.end - 1, &frame), 0);
		assert_int_equal(dwarf_frame_cfa(frame, &cfa, &count), 0);
		if (!compared++)
			return_slot = cfa->number2 - span.frame_size;
		assert_int_equal(cfa->number2, span.frame_size + return_slot);
	}
	assert_true(compared > 1000 && return_slot <= 8);
	objfile_free(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(demangles),
		cmocka_unit_test(go_frame_sizes_agree_with_dwarf),
		cmocka_unit_test(assembly_symbols_and_stubs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
