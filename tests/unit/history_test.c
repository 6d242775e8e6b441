#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "../workloads/agent/simulated.h"
#include "agent/history/answer.h"
#include "agent/history/store.h"
#include "base/cleanup.h"
#include "base/clock.h"

#define MINUTE_NS (60 * NS_PER_S)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)
#define START_NS (20000 * DAY_NS)

struct written {
	struct time_span span;
	struct simulated_sums sums;
};

struct world {
	struct store store;
	struct simulated host;
	VEC(struct written) steps;
	uint64_t now;
};

static struct world *world_new(uint64_t retain_ns, uint64_t bytes)
{
	struct world *world = xnew(struct world);

	assert_int_equal(store_open(&world->store, NULL, (struct retention){ retain_ns, bytes }),
			 0);
	world->now = START_NS;
	return world;
}

static void world_free(struct world *world)
{
	store_close(&world->store);
	pool_free(&world->host.pool);
	vec_free(&world->steps);
	free(world);
}

static void live(struct world *world, uint64_t ns, uint64_t step_ns, size_t rows)
{
	world->host.rows = rows;
	for (uint64_t end = world->now + ns; world->now < end; world->now += step_ns) {
		struct written step = { .span = { world->now, world->now + step_ns } };
		struct step_piece *piece =
			simulated_step(&world->host, step.span.from, step.span.to, &step.sums);
		bool kept;

		assert_int_equal(store_add(&world->store, piece, &kept), 0);
		vec_push(&world->steps, step);
		piece_free(piece);
	}
}

static struct answer *ask(struct world *world, struct question question)
{
	struct answer *answer;

	assert_int_equal(history_answer(&world->store.dictionary, &question, false, &answer), 0);
	return answer;
}

static struct time_span span_in(const json_t *object)
{
	struct time_span span = {};

	clock_read_rfc3339(text_in(object, "from"), &span.from);
	clock_read_rfc3339(text_in(object, "to"), &span.to);
	return span;
}

static struct time_span covered_by(const struct answer *answer)
{
	return span_in(json_object_get(answer->report.fields, "covered"));
}

static struct simulated_sums truth_of(const struct world *world, struct time_span span)
{
	struct simulated_sums sums = {};

	vec_each(step, &world->steps)
		for (size_t i = 0; i < sizeof(sums) / sizeof(uint64_t); i++)
			if (step->span.from >= span.from && step->span.to <= span.to)
				((uint64_t *)&sums)[i] += ((const uint64_t *)&step->sums)[i];
	return sums;
}

static uint64_t loss_of(const struct answer *answer, const char *name)
{
	vec_each(loss, &answer->report.losses)
		if (streq(loss->kind->name, name))
			return loss->count;
	return 0;
}

/* Returns what the answer says that it covers. */
static struct time_span assert_totals(struct world *world, struct time_span range)
{
	struct answer *answer = ask(world, (struct question){ .range = range });
	const struct time_span covered = covered_by(answer);
	const struct simulated_sums truth = truth_of(world, covered);
	const struct wait_times total = profile_total(answer->report.profile);

	assert_int_equal(total.blocked_ns, truth.blocked_ns);
	assert_int_equal(total.runq_ns, truth.runq_ns);
	assert_int_equal(total.count, truth.count);
	for (size_t kind = 0; kind < SIMULATED_KINDS; kind++) {
		uint64_t ns = 0;

		for (const struct wait_row *row = answer->report.profile->rows; row;
		     row = row->hh.next)
			if (wait_kind_of(&row->who) == wait_kind_named(simulated_kinds[kind]))
				ns += row->times.blocked_ns;
		assert_int_equal(ns, truth.by_kind[kind]);
	}
	answer_free(answer);
	answer = ask(world, (struct question){ .view = HISTORY_WHY, .range = range });
	assert_int_equal(answer->causes.ranked_ns + answer->causes.idle_ns, truth.cause_ns);
	assert_int_equal(answer->causes.idle_ns, truth.by_kind[SIMULATED_KINDS - 1]);
	answer_free(answer);
	return covered;
}

/* What a filter cannot place is told, and is all that may be missing. */
static void assert_cgroup(struct world *world, struct time_span range)
{
	struct answer *answer =
		ask(world, (struct question){ .range = range, .cgroup = "/shop/part1" });
	uint64_t truth = truth_of(world, covered_by(answer)).by_cgroup[1];

	assert_in_range(profile_total(answer->report.profile).blocked_ns,
			truth - MIN(truth, loss_of(answer, "history_unfiltered_ns")), truth);
	answer_free(answer);
}

static void any_range_has_the_totals_of_what_it_says_that_it_covers(UNUSED void **state)
{
	struct world *world = world_new(7 * DAY_NS, 1 << 30);
	unsigned short seed[3] = { 12 };

	live(world, 26 * HOUR_NS, HOUR_NS, 20);
	live(world, 6 * MINUTE_NS, 10 * NS_PER_S, 150);
	live(world, 84 * MINUTE_NS, 3 * MINUTE_NS, 10);
	assert_int_equal(db_run(&world->store.db, "SELECT count(DISTINCT tier) FROM steps"), TIERS);
	for (int round = 0; round < 8; round++) {
		uint64_t from = world->now - 1 -
				(uint64_t)(erand48(seed) * (round % 2 ? 27 : 1.5) * HOUR_NS);
		struct time_span range = {
			from, from + (uint64_t)(erand48(seed) * (double)(world->now - from)) + 1
		};
		struct time_span covered = assert_totals(world, range);

		assert_in_range(covered.from, range.from - HOUR_NS, range.from + NS_PER_S);
		assert_in_range(covered.to, range.to - NS_PER_S, range.to + HOUR_NS);
		assert_cgroup(world, range);
	}
	for (uint64_t at = 0; at < 6 * MINUTE_NS; at += 70 * NS_PER_S) {
		uint64_t from = START_NS + 26 * HOUR_NS + at;
		struct time_span step = { from, from + 10 * NS_PER_S };

		assert_int_equal(span_length(assert_totals(world, step)), 10 * NS_PER_S);
		assert_cgroup(world, step);
	}
	world_free(world);
}

static void gaps_are_stated_and_stalls_keep_their_time(UNUSED void **state)
{
	struct world *world = world_new(7 * DAY_NS, 1 << 30);
	struct question question = { .view = HISTORY_STALLS,
				     .range = { START_NS + MINUTE_NS + 100 * NS_PER_MS,
						START_NS + 61 * MINUTE_NS } };
	struct answer *answer;
	const json_t *gaps;

	live(world, 3 * MINUTE_NS, MINUTE_NS, 5);
	world->now = START_NS + HOUR_NS;
	live(world, 3 * MINUTE_NS, MINUTE_NS, 5);
	answer = ask(world, question);
	gaps = json_object_get(answer->report.fields, "gaps");
	assert_int_equal(json_array_size(gaps), 1);
	assert_int_equal(span_in(json_array_get(gaps, 0)).from, START_NS + 3 * MINUTE_NS);
	assert_int_equal(span_in(json_array_get(gaps, 0)).to, START_NS + HOUR_NS);
	assert_int_equal(json_array_size(answer->stalls), 3);
	assert_string_equal(text_in(json_array_get(answer->stalls, 0), "time"),
			    clock_rfc3339(START_NS + MINUTE_NS).text);
	assert_int_equal(number_in(json_array_get(answer->stalls, 0), "duration_ns"),
			 SIMULATED_STALL_NS);
	answer_free(answer);
	question.range = (struct time_span){ START_NS + 10 * MINUTE_NS, START_NS + 11 * MINUTE_NS };
	answer = ask(world, question);
	assert_true(json_is_null(json_object_get(answer->report.fields, "covered")));
	answer_free(answer);
	world_free(world);
}

static void it_keeps_to_its_age_and_its_size(UNUSED void **state)
{
	const uint64_t room = 400 << 10;
	struct world *young = world_new(HOUR_NS, 1 << 30), *small = world_new(DAY_NS, room);

	live(young, 2 * HOUR_NS, 5 * MINUTE_NS, 5);
	assert_in_range(span_length(assert_totals(young, (struct time_span){})), HOUR_NS,
			HOUR_NS + HOUR_NS / 8);
	live(small, 2 * HOUR_NS, 5 * MINUTE_NS, 40);
	assert_in_range(db_bytes(&small->store.db), room / 2, room);
	assert_int_not_equal(small->store.upkeep.trimmed, 0);
	assert_int_equal(assert_totals(small, (struct time_span){}).to, small->now);
	world_free(young);
	world_free(small);
}

static void times_are_read_as_people_write_them(UNUSED void **state)
{
	static const char *const same[] = { "1772334720.5",
					    "2026-03-01T03:12:00.5Z",
					    "2026-03-01t03:12:00.500z",
					    "2026-03-01 03:12:00.5Z",
					    "2026-03-01T04:12:00.5+01:00",
					    "2026-03-01T04:12:00.5 01:00",
					    "2026-02-28T22:12:00.5-05:00" };
	static const char *const bad[] = {
		"",   "03:12", "2026-03-01T03:12:00",  "1772334720500",
		"-1", "1e9",   "2026-02-30T03:12:00Z", "2026-03-01T25:12:00Z"
	};
	struct question question = {};

	for (size_t i = 0; i < ARRAY_SIZE(same); i++) {
		question.range.from = 0;
		assert_int_equal(question_set(&question, "", "from", same[i]), 0);
		assert_int_equal(question.range.from, UINT64_C(1772334720500000000));
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		if (question_set(&question, "", "from", bad[i]) >= 0)
			fail_msg("'%s' was taken", bad[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_range_has_the_totals_of_what_it_says_that_it_covers),
		cmocka_unit_test(gaps_are_stated_and_stalls_keep_their_time),
		cmocka_unit_test(it_keeps_to_its_age_and_its_size),
		cmocka_unit_test(times_are_read_as_people_write_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
