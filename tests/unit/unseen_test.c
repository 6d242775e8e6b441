/* The estimate of where threads waited during the agent's pauses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "waits/rows.h"

#define WATCH_NS (20 * NS_PER_MS)
#define PAUSE_NS (600 * NS_PER_MS)
#define ROUND_NS (WATCH_NS + PAUSE_NS)
#define KINDS 2
/* Any id of a kernel stack. */
#define FIRST_KIND 100

static void add(struct wait_rows *rows, uint32_t tid, uint64_t kernel_stack, uint64_t ns)
{
	const struct wait_total total = {
		.sums = { 1, ns, 0, ns },
		.sleeper = { STACK_SKIPPED, kernel_stack, .tid = tid, .comm = "worker" },
	};

	if (ns)
		wait_rows_add(rows, &total, NULL, 0);
}

/* As the kernel side does: a wait that meets a watch is seen from its start until the next pause.
 */
static void observe(struct wait_rows *rows, uint32_t tid, int kind, uint64_t from, uint64_t to)
{
	uint64_t watch = to / ROUND_NS * ROUND_NS;
	uint64_t seen = from < watch + WATCH_NS ? MIN(to, watch + WATCH_NS) - from : 0;

	add(rows, tid, FIRST_KIND + kind, seen);
	add(rows, tid, STACK_SKIPPED, to - from - seen);
}

static uint64_t time_of(const struct wait_rows *rows, uint64_t kernel_stack, uint32_t tid)
{
	uint64_t ns = 0;

	for (const struct raw_row *row = rows->table; row; row = row->hh.next)
		if ((!kernel_stack || row->who.sleeper.kernel_stack == kernel_stack) &&
		    (!tid || row->who.sleeper.tid == tid))
			ns += row->sums.blocked_ns;
	return ns;
}

/* Returns the time that it took. Each thread lives for `life` waits, of two kinds that take equal
 * time. */
static uint64_t simulate(struct wait_rows *rows, uint64_t long_ns, unsigned int life,
			 unsigned short seed[3], uint64_t truth[KINDS])
{
	uint64_t now = 0;

	for (unsigned int i = 0; now < 300 * ROUND_NS; i++) {
		int kind = erand48(seed) < 1.0 / 21;
		uint64_t ns =
			(uint64_t)((double)(kind ? long_ns : long_ns / 20) * (0.5 + erand48(seed)));

		observe(rows, 1 + i / life, kind, now, now + ns);
		truth[kind] += ns;
		now += ns;
	}
	return now;
}

static void long_waits_get_no_more_than_their_share(UNUSED void **state)
{
	unsigned short seed[3] = { 19 };

	for (uint64_t long_ns = 10 * NS_PER_MS; long_ns < PAUSE_NS / 2; long_ns *= 2) {
		cleanup_with(wait_rows_clear) struct wait_rows rows = {};
		uint64_t truth[KINDS] = {}, all = simulate(&rows, long_ns, UINT32_MAX, seed, truth);

		wait_rows_fill_pauses(&rows, PAUSE_NS, WATCH_NS);
		assert_int_equal(time_of(&rows, 0, 1), all);
		assert_int_equal(time_of(&rows, STACK_SKIPPED, 0), 0);
		assert_in_range(100 * time_of(&rows, FIRST_KIND + 1, 0) / MAX(truth[1], 1), 80,
				120);
	}
}

static void short_lives_keep_their_totals_and_share_their_kinds(UNUSED void **state)
{
	cleanup_with(wait_rows_clear) struct wait_rows rows = {};
	unsigned short seed[3] = { 20 };
	uint64_t truth[KINDS] = {}, before[50];

	simulate(&rows, 20 * NS_PER_MS, 10, seed, truth);
	for (uint32_t i = 0; i < ARRAY_SIZE(before); i++)
		before[i] = time_of(&rows, 0, i + 1);
	wait_rows_fill_pauses(&rows, PAUSE_NS, WATCH_NS);
	for (uint32_t i = 0; i < ARRAY_SIZE(before); i++)
		assert_int_equal(time_of(&rows, 0, i + 1), before[i]);
	assert_int_equal(time_of(&rows, STACK_SKIPPED, 0), 0);
	assert_in_range(100 * time_of(&rows, FIRST_KIND + 1, 0) / MAX(truth[1], 1), 80, 120);
}

static void a_wait_that_fills_the_pauses_takes_nothing_more(UNUSED void **state)
{
	cleanup_with(wait_rows_clear) struct wait_rows rows = {};

	add(&rows, 1, FIRST_KIND, 10 * PAUSE_NS);
	add(&rows, 1, STACK_SKIPPED, NS_PER_MS);
	wait_rows_fill_pauses(&rows, PAUSE_NS, WATCH_NS);
	assert_int_equal(time_of(&rows, STACK_SKIPPED, 1), NS_PER_MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(long_waits_get_no_more_than_their_share),
		cmocka_unit_test(short_lives_keep_their_totals_and_share_their_kinds),
		cmocka_unit_test(a_wait_that_fills_the_pauses_takes_nothing_more),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
