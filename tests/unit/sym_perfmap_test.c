#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "sym/perfmap.h"

static char path[64];

static uint64_t write_map(struct perfmap *map, const char *mode, const char *text)
{
	FILE *file = fopen(path, mode);

	assert_non_null(file);
	fputs(text, file);
	fclose(file);
	return perfmap_refresh(map);
}

static void follows_a_growing_file(void **state UNUSED)
{
	struct perfmap *map = perfmap_new(getpid(), getpid(), getuid());

	assert_int_equal(write_map(map, "w", "0x100 0x20 a b\r\nnonsense\n200 10 ha"), 1);
	assert_string_equal(perfmap_lookup(map, 0x11f), "a b");
	assert_null(perfmap_lookup(map, 0x120));
	assert_string_equal(perfmap_lookup(map, 0x200), "ha");
	assert_int_equal(write_map(map, "a", "lf\n"), 0);
	assert_string_equal(perfmap_lookup(map, 0x200), "half");
	write_map(map, "w", "300 10 a new file that is longer than the old one\n");
	assert_null(perfmap_lookup(map, 0x200));
	assert_non_null(perfmap_lookup(map, 0x300));
	assert_int_equal(unlink(path) | mkfifo(path, 0600), 0);
	assert_int_equal(perfmap_refresh(map), 0);
	assert_true(perfmap_refused(map));
	unlink(path);
	perfmap_free(map);
}

static void newest_entry_wins_among_garbage(void **state UNUSED)
{
	struct perfmap *map = perfmap_new(getpid(), getpid(), getuid());
	unsigned int seed = 1;
	int truth[256] = {};

	for (int round = 1; round < 1000; round++) {
		int start = rand_r(&seed) % 200, size = rand_r(&seed) % 50;
		char line[64];
		bool is_bad = round % 3 == 0;

		snprintf(line, sizeof(line), "%x %x %d\n", start, size, round);
		if (is_bad)
			line[rand_r(&seed) % (strrchr(line, ' ') - line)] = 128 | rand_r(&seed);
		assert_int_equal(write_map(map, "a", line), is_bad);
		for (int i = 0; i < size && !is_bad; i++)
			truth[start + i] = round;
		for (int i = 0; i < 256; i++)
			assert_int_equal(strtol(perfmap_lookup(map, i) ?: "0", NULL, 10), truth[i]);
	}
	unlink(path);
	perfmap_free(map);
}

static void keeps_to_its_limits(void **state UNUSED)
{
	const int lines = 20000; /* of 4 KiB, which is more than 64 MiB */
	struct perfmap *map = perfmap_new(getpid(), getpid(), getuid());
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	for (int i = 0; i < lines; i++)
		fprintf(file, "%05x 1 %05000d\n", i, 0);
	fflush(file);
	assert_in_range(perfmap_refresh(map), lines - (64 << 20) / 4096, lines - (60 << 20) / 4096);
	assert_int_equal(strlen(perfmap_lookup(map, 0)), 4096 - strlen("00000 1 "));

	/* Of a terabyte, only the end is read. */
	assert_int_equal(fseeko(file, (off_t)1 << 40, SEEK_SET), 0);
	fputs("\nfffff 1 last\n", file);
	fclose(file);
	assert_int_equal(perfmap_refresh(map), 1);
	assert_string_equal(perfmap_lookup(map, 0xfffff), "last");
	assert_null(perfmap_lookup(map, 0));
	unlink(path);
	perfmap_free(map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(follows_a_growing_file),
		cmocka_unit_test(newest_entry_wins_among_garbage),
		cmocka_unit_test(keeps_to_its_limits),
	};

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	return cmocka_run_group_tests(tests, NULL, NULL);
}
