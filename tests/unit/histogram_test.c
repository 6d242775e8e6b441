#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/util.h"
#include "kwork/histogram.h"

#define MAX_VALUES 400
#define RANGE_BITS 37

/* Of any magnitude below 2^bits. */
static uint64_t random_value(unsigned short seed[3], unsigned int bits)
{
	uint64_t value = (uint64_t)nrand48(seed) << 33 ^ (uint64_t)nrand48(seed) << 2;

	return value >> (63 - nrand48(seed) % bits);
}

static void buckets_tile_the_range(UNUSED void **state)
{
	for (unsigned int bucket = 1; bucket < HISTOGRAM_BUCKETS; bucket++) {
		assert_int_equal(histogram_bucket(histogram_floor(bucket)), bucket);
		assert_int_equal(histogram_bucket(histogram_floor(bucket) - 1), bucket - 1);
	}
	assert_int_equal(histogram_floor(0), 0);
	assert_int_equal(histogram_bucket(UINT64_MAX), HISTOGRAM_BUCKETS - 1);
}

static void highest_bit_is_the_compilers(UNUSED void **state)
{
	unsigned short seed[3] = { 1 };

	for (int i = 0; i < 100000; i++) {
		uint64_t value = random_value(seed, 64) | 1;

		assert_int_equal(highest_bit(value), 63 - __builtin_clzll(value));
	}
}

static int by_value(const void *a, const void *b)
{
	return compare(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void percentiles_are_within_a_sixteenth(UNUSED void **state)
{
	unsigned short seed[3] = { 2 };

	for (int round = 0; round < 500; round++) {
		size_t count = 1 + nrand48(seed) % MAX_VALUES;
		struct histogram histogram = {};
		uint64_t values[MAX_VALUES];

		for (size_t i = 0; i < count; i++) {
			values[i] = random_value(seed, 1 + round % RANGE_BITS);
			histogram.counts[histogram_bucket(values[i])]++;
		}
		qsort(values, count, sizeof(*values), by_value);
		for (unsigned int percent = 1; percent <= 100; percent++) {
			uint64_t exact = values[(count * percent + 99) / 100 - 1];

			assert_in_range(
				histogram_percentile(&histogram, percent, values[count - 1]),
				exact - exact / 16, exact + exact / 16);
		}
	}
}

static void sums_do_not_wrap_with_the_kernels_counts(UNUSED void **state)
{
	__u32 counts[HISTOGRAM_BUCKETS] = { [5] = UINT32_MAX, [7] = UINT32_MAX / 2 };
	struct histogram histogram = {};

	assert_int_equal(histogram_percentile(&histogram, 50, 0), 0);
	histogram_add(&histogram, counts);
	histogram_add(&histogram, counts);
	assert_int_equal(histogram_percentile(&histogram, 66, 7), 5);
	assert_int_equal(histogram_percentile(&histogram, 67, 7), 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(buckets_tile_the_range),
		cmocka_unit_test(highest_bit_is_the_compilers),
		cmocka_unit_test(percentiles_are_within_a_sixteenth),
		cmocka_unit_test(sums_do_not_wrap_with_the_kernels_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
