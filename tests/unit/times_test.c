/* Durations as people type them, and clock times as files hold them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/util.h"

struct reading {
	const char *text;
	uint64_t ns;
};

static int read_duration(void *context)
{
	struct reading *reading = context;

	return parse_seconds("duration", reading->text, &reading->ns);
}

static void durations_take_units(UNUSED void **state)
{
	static const struct {
		const char *text;
		uint64_t ms;
	} cases[] = {
		{ "2.5", 2500 },      { ".5", 500 },
		{ "500ms", 500 },     { "30s", 30000 },
		{ "5m", 300000 },     { "2h", 7200000 },
		{ "7d", 604800000 },  { "1.5H", 5400000 },
		{ "5 min", 300000 },  { " 10 Seconds\r", 10000 },
		{ "1h30m", 5400000 }, { "1m 1s 1ms", 61001 },
		{ "2000us", 2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct reading reading = { .text = cases[i].text };

		assert_int_equal(read_duration(&reading), 0);
		assert_int_equal(reading.ns, cases[i].ms * NS_PER_MS);
	}
}

static void doubtful_durations_are_refused(UNUSED void **state)
{
	static const char *const texts[] = { "",     " ",   "0",    "0s",    "-1",   "s",
					     ".",    "1e3", "0x10", "1.2.3", "1m30", "1s1m",
					     "5s5s", "1 2", "5mo",  "1,5",   "inf",  "99999d" };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct captured_log said;

		assert_int_equal(
			log_collect(&said, read_duration, &(struct reading){ texts[i], 0 }),
			-EUSAGE);
		assert_non_null(strstr(said.error, "500ms"));
	}
}

/* The number is from `date -d 2024-02-29T23:59:58Z +%s`. */
static void clock_times_are_read_in_any_zone(UNUSED void **state)
{
	static const char *const same[] = { "2024-02-29T23:59:58.25Z", "2024-02-29t23:59:58.250z",
					    "2024-03-01 05:29:58.25+05:30",
					    "2024-02-29T15:59:58.250000000999-08:00" };
	static const char *const bad[] = { "",
					   "2024-02-29",
					   "2024-02-29T23:59:58",
					   "2023-02-29T00:00:00Z",
					   "2024-02-29T23:59:58.Z",
					   "1969-12-31T23:59:59Z",
					   "9999-01-01T00:00:00Z",
					   "2024-02-29T23:59:58Zx" };
	uint64_t ns;

	for (size_t i = 0; i < ARRAY_SIZE(same); i++) {
		assert_true(clock_read_rfc3339(same[i], &ns));
		assert_int_equal(ns, 1709251198250 * NS_PER_MS);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(clock_read_rfc3339(bad[i], &ns));
}

static void every_time_that_is_written_reads_back(UNUSED void **state)
{
	unsigned short seed[3] = { 1, 2, 3 };

	for (int i = 0; i < 2000; i++) {
		uint64_t ns = (uint64_t)nrand48(seed) << 31 | nrand48(seed), back = 0;

		assert_true(clock_read_rfc3339(clock_rfc3339(ns).text, &back));
		assert_int_equal(back, ns);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_take_units),
		cmocka_unit_test(doubtful_durations_are_refused),
		cmocka_unit_test(clock_times_are_read_in_any_zone),
		cmocka_unit_test(every_time_that_is_written_reads_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
