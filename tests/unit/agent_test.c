#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "agent/access.h"
#include "agent/ceiling.h"
#include "agent/findings.h"
#include "agent/kept.h"
#include "agent/wait_metrics.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "saved/frames.h"

#define STEP_S 0.2
#define LIMIT 0.01

/* A machine whose cost is floor + share * stacks, with noise and a burst every ten seconds. */
static double simulate(struct ceiling *ceiling, double floor, double stacks, int steps,
		       unsigned short seed[3])
{
	double sum = 0;

	for (int step = 0; step < steps; step++) {
		double cost = ceiling->watched *
			      (floor + ceiling_share_in_watch(ceiling) * stacks) *
			      (0.7 + 0.6 * erand48(seed));

		cost += step % 50 ? 0 : 3 * LIMIT;
		ceiling_update(ceiling, cost, STEP_S);
		sum += cost;
	}
	return sum / steps;
}

static void the_ceiling_holds_and_is_used(UNUSED void **state)
{
	unsigned short seed[3] = { 8 };

	for (int round = 0; round < 500; round++) {
		double floor = 0.6 * LIMIT * erand48(seed), stacks = LIMIT * pow(40, erand48(seed));
		struct ceiling ceiling = ceiling_new(LIMIT);

		simulate(&ceiling, floor, stacks, 25, seed);
		assert_in_range(100 * simulate(&ceiling, floor, stacks, 300, seed) / LIMIT, 75,
				110);
		assert_false(ceiling_is_broken(&ceiling));
		simulate(&ceiling, LIMIT / 10, LIMIT / 10, 100, seed);
		assert_true(ceiling.share == 1);
	}
}

static void a_burst_costs_no_stacks_and_a_high_floor_is_told(UNUSED void **state)
{
	struct ceiling ceiling = ceiling_new(LIMIT);
	unsigned short seed[3] = { 9 };

	ceiling_update(&ceiling, 5 * LIMIT, STEP_S);
	assert_true(ceiling.share == 1);
	simulate(&ceiling, 1.5 * LIMIT, LIMIT, 100, seed);
	assert_true(ceiling_is_broken(&ceiling));
}

static void pauses_hold_it_where_the_floor_is_above_it(UNUSED void **state)
{
	unsigned short seed[3] = { 10 };

	for (int round = 0; round < 200; round++) {
		double floor = 1.5 * LIMIT * pow(20, erand48(seed));
		struct ceiling ceiling = ceiling_new(LIMIT);

		ceiling.may_pause = true;
		simulate(&ceiling, floor, floor, 50, seed);
		assert_in_range(100 * simulate(&ceiling, floor, floor, 300, seed) / LIMIT, 75, 110);
		assert_false(ceiling_is_broken(&ceiling));
		simulate(&ceiling, LIMIT / 10, LIMIT / 10, 100, seed);
		assert_true(ceiling.watched == 1 && ceiling.share == 1);
	}
}

static void assert_exposes(const struct metrics *metrics, const char *part, bool wanted)
{
	size_t size;
	autofree char *text = metrics_text(metrics, &size);

	if (!!strstr(text, part) != wanted)
		fail_msg("%s '%s' in:\n%s", wanted ? "no" : "unwanted", part, text);
}

static void series_overflow_into_other_and_buckets_add_up(UNUSED void **state)
{
	static const struct metric runs = {
		"runs_total", METRIC_COUNTER, "Runs.", { "type", "name" }, 2, 1
	};
	static const struct metric delay = { .name = "delay",
					     .type = METRIC_HISTOGRAM,
					     .help = "" };
	cleanup_with(metrics_free) struct metrics metrics = {};
	const char *names[] = { "a\n\"\\", "", "c", "d", "" };
	struct series *histogram = series_of(&metrics, &delay, NULL);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		series_of(&metrics, &runs, LABELS("irq", names[i]))->value++;
	assert_exposes(&metrics,
		       "bpfprof_runs_total{type=\"irq\",name=\"a\\\\x0a\\\"\\\\\"} 1\n"
		       "bpfprof_runs_total{type=\"irq\"} 2\n"
		       "bpfprof_runs_total{type=\"irq\",name=\"other\"} 2\n",
		       true);
	series_observe(histogram, 1024, 1);
	series_observe(histogram, 2048, 2);
	series_observe(histogram, UINT64_MAX, 4);
	assert_exposes(&metrics, "{le=\"1.024e-06\"} 1\nbpfprof_delay_bucket{le=\"4.096e-06\"} 3\n",
		       true);
	assert_exposes(&metrics, "{le=\"4.294967296\"} 3\nbpfprof_delay_bucket{le=\"+Inf\"} 7\n",
		       true);
}

static void report_stall(struct findings *findings, bool stalled)
{
	struct audit_event event = { .id = 7 };
	const struct audit_row row = { .event = &event };
	const struct audit_finding stall = { FOUND_STALLED, SEVERITY_WARNING, .row = &row };
	struct audit_verdict verdict = { .audit = &findings->audit };

	/* Two stalls of one event on one CPU are one disturbance. */
	for (int i = 0; stalled && i < 2; i++)
		vec_push(&verdict.findings, &stall);
	findings->sink.take_verdict(&findings->sink, &verdict, NULL);
	vec_free(&verdict.findings);
}

static void a_finding_counts_once_for_as_long_as_it_lasts(UNUSED void **state)
{
	cleanup_with(metrics_free) struct metrics metrics = {};
	struct findings findings = findings_new(&metrics, NULL);
	cleanup_with(notes_free) struct notes notes = {};

	findings.notes = &notes;
	report_stall(&findings, true);
	report_stall(&findings, true);
	assert_exposes(&metrics, "active{kind=\"stalled\",severity=\"warning\"} 1\n", true);
	report_stall(&findings, false);
	assert_exposes(&metrics, "active{kind=\"stalled\",severity=\"warning\"} 0\n", true);
	report_stall(&findings, true);
	assert_exposes(&metrics, "total{kind=\"stalled\",severity=\"warning\"} 2\n", true);
	findings_free(&findings);
}

static void add_wait(struct profile *profile, struct pool *pool, const char *cgroup,
		     const char *frame, uint64_t ns)
{
	const struct stack *stack = stack_parse(pool, &frame, 1, false);
	const struct party party = { .name = "thread", .user = stack, .kernel = stack };
	const struct wait_identity who = {
		.sleeper = party, .waker = party, .cgroup = cgroup, .state = "S"
	};

	profile_add(profile, &who, &(struct wait_times){ .count = 1, .blocked_ns = ns });
}

static void report_cgroup(struct wait_metrics *waits, const char *cgroup, uint64_t second)
{
	cleanup_with(profile_clear) struct profile profile = {};
	cleanup_with(pool_free) struct pool pool = {};

	add_wait(&profile, &pool, cgroup, "frame", NS_PER_S);
	wait_metrics_add(waits, &profile, second * NS_PER_S);
}

static void a_dead_cgroup_makes_room_only_once_it_is_scraped(UNUSED void **state)
{
	cleanup_with(metrics_free) struct metrics metrics = {};
	struct wait_metrics waits = { &metrics, 1, 100 * NS_PER_S, 0, NULL, NULL, NULL };

	wait_metrics_open(&waits);
	report_cgroup(&waits, "/old", 1);
	report_cgroup(&waits, "/new", 2);
	assert_exposes(&metrics, "cgroup=\"/old\"} 1\n", true);
	assert_exposes(&metrics, "cgroup=\"other\"} 1\n", true);
	waits.scraped_ns = 2 * NS_PER_S;
	report_cgroup(&waits, "/new", 3);
	assert_exposes(&metrics, "/old", false);
	report_cgroup(&waits, NULL, 102);
	assert_exposes(&metrics, "cgroup=\"/new\"} 1\n", true);
	report_cgroup(&waits, NULL, 103);
	assert_exposes(&metrics, "/new", false);
	assert_exposes(&metrics, "bpfprof_blocked_seconds_total{kind=\"other\"} 5\n", true);
	wait_metrics_free(&waits);
}

/* Each report's names are freed after it, and never come again. */
static uint64_t add_random_report(struct kept *kept, uint64_t second, unsigned short seed[3])
{
	cleanup_with(profile_clear) struct profile profile = {};
	cleanup_with(pool_free) struct pool pool = {};
	cleanup_with(report_free) struct report report;

	report_init(&report, "offwake", second * NS_PER_S, (second + 1) * NS_PER_S);
	add_wait(&profile, &pool, NULL, "largest", NS_PER_S);
	for (int row = 0; row < 3000; row++) {
		autofree char *frame = xasprintf("%0200ld", nrand48(seed));

		add_wait(&profile, &pool, NULL, frame, 1 + nrand48(seed) % 1000);
	}
	kept_add(kept, &report, &profile);
	return profile_total(&profile).blocked_ns;
}

static void a_kept_profile_is_bounded_and_keeps_all_time(UNUSED void **state)
{
	struct kept *sum = kept_new("offwake", 0, 0);
	unsigned short seed[3] = { 10 };
	uint64_t all_ns = 0;
	ranked_rows rows;

	for (uint64_t second = 0; second < 20; second++)
		all_ns += add_random_report(sum, second, seed);
	assert_in_range(kept_bytes(sum), 1, KEPT_BYTES);
	rows = profile_ranked(&sum->profile);
	assert_int_equal(profile_total(&sum->profile).blocked_ns, all_ns);
	assert_string_equal(rows.at[0]->who.sleeper.user->frames[0]->name, "largest");
	assert_int_equal(rows.at[0]->times.blocked_ns, 20 * NS_PER_S);
	assert_string_equal(sum->report.losses.at[0].kind->name, "history_full");
	vec_free(&rows);
	kept_free(sum);
}

static void only_loopback_addresses_count_as_such(UNUSED void **state)
{
	static const char *const local[] = { "127.0.0.1:1", "127.9.9.9:65535", "[::1]:0" };
	static const char *const open[] = { "0.0.0.0:1", "128.0.0.1:1", "[::]:1", "[::2]:1" };
	union address address;

	for (size_t i = 0; i < ARRAY_SIZE(local); i++) {
		autofree char *text =
			address_parse(local[i], &address) ? NULL : address_text(&address);

		assert_string_equal(text, local[i]);
		assert_true(address_is_loopback(&address));
	}
	for (size_t i = 0; i < ARRAY_SIZE(open); i++) {
		assert_int_equal(address_parse(open[i], &address), 0);
		assert_false(address_is_loopback(&address));
	}
}

static void tokens_match_whole_or_not_at_all(UNUSED void **state)
{
	assert_true(token_is_given("ab", "bearer  ab"));
	assert_true(token_is_given("a:b", "Basic dTphOmI=")); /* u:a:b */
	assert_false(token_is_given("ab", NULL));
	assert_false(token_is_given("ab", "Bearer "));
	assert_false(token_is_given("ab", "Bearer abab"));
	assert_false(token_is_given("ab", "Bearerab"));
	assert_false(token_is_given("ab", "Basic YWI=")); /* ab */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_ceiling_holds_and_is_used),
		cmocka_unit_test(a_burst_costs_no_stacks_and_a_high_floor_is_told),
		cmocka_unit_test(pauses_hold_it_where_the_floor_is_above_it),
		cmocka_unit_test(series_overflow_into_other_and_buckets_add_up),
		cmocka_unit_test(a_finding_counts_once_for_as_long_as_it_lasts),
		cmocka_unit_test(a_dead_cgroup_makes_room_only_once_it_is_scraped),
		cmocka_unit_test(a_kept_profile_is_bounded_and_keeps_all_time),
		cmocka_unit_test(only_loopback_addresses_count_as_such),
		cmocka_unit_test(tokens_match_whole_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
