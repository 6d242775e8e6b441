#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/util.h"
#include "sys/cpu_list.h"

static void reads_numbers_and_ranges(UNUSED void **state)
{
	static const uint32_t expected[] = { 0, 1, 2, 8, 10, 4095, 4096 };
	id_list cpus = {};

	assert_true(cpu_list_read("0-2,08,10-10,4095-4096", &cpus));
	assert_int_equal(cpus.len, ARRAY_SIZE(expected));
	assert_memory_equal(cpus.at, expected, sizeof(expected));
	vec_free(&cpus);
}

static void refuses_all_else(UNUSED void **state)
{
	static const char *const bad[] = {
		"",
		",",
		"1,",
		",1",
		"-1",
		"1-",
		"x",
		"3-1",
		"1 2",
		"1-2-3",
		"0-4294967296",
		"18446744073709551617",
		"+1",
		"0x1",
		"1.5",
		"0-65535,0-65535,0-65535",
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		id_list cpus = {};

		if (cpu_list_read(bad[i], &cpus))
			fail_msg("'%s' was accepted", bad[i]);
		vec_free(&cpus);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_numbers_and_ranges),
		cmocka_unit_test(refuses_all_else),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
