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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(demangles),
		cmocka_unit_test(assembly_symbols_and_stubs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
