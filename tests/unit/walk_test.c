/* The walk back through time, against a simulated scheduler that knows each tick's true root. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "scheduler.h"

#define SEEDS 12
#define SCRIPT(...) ((const struct step[]){ __VA_ARGS__, { END, 0 } })

typedef void (*scene)(struct sim *sim);

static void convoy(struct sim *sim)
{
	for (int i = 2 + (int)sim_random(sim, 30); i; i--)
		sim_add(sim, SCRIPT({ COMPUTE, 3 }, { SLEEP, 9 }, { LOCK, 0 }, { COMPUTE, 4 },
				    { SLEEP, 8 }, { UNLOCK, 0 }));
}

static void nested_locks(struct sim *sim)
{
	for (int i = 0; i < 12; i++) {
		if (i % 3)
			sim_add(sim,
				SCRIPT({ LOCK, i % 3 }, { COMPUTE, 2 }, { LOCK, 0 }, { SLEEP, 5 },
				       { UNLOCK, 0 }, { UNLOCK, i % 3 }, { COMPUTE, 6 }));
		else
			sim_add(sim,
				SCRIPT({ LOCK, 0 }, { COMPUTE, 5 }, { UNLOCK, 0 }, { SLEEP, 20 }));
	}
}

static void server_pool(struct sim *sim)
{
	for (int i = 1 + (int)sim_random(sim, 3); i; i--)
		sim_add(sim, SCRIPT({ TAKE, 0 }, { COMPUTE, 4 }, { SLEEP, 10 }, { REPLY, 0 }));
	for (int i = 0; i < 10; i++)
		sim_add(sim,
			SCRIPT({ COMPUTE, 2 }, { POST, 0 }, { AWAIT_REPLY, 0 }, { SLEEP, 40 }));
}

/* It is longer than a trail, so that hops are left out. */
static void pipeline(struct sim *sim)
{
	sim_add(sim, SCRIPT({ SLEEP, 60 }, { COMPUTE, 5 }, { POST, 0 }));
	for (int i = 0; i < 11; i++)
		sim_add(sim, SCRIPT({ TAKE, i }, { COMPUTE, 3 }, { POST, i + 1 }));
}

static struct sim *sim_new(scene set_up, int seed)
{
	struct sim *sim = xnew(struct sim);

	sim->seed = seed;
	sim->cpus = 1 + (int)sim_random(sim, 4);
	sim->ticks = 1500;
	set_up(sim);
	return sim;
}

struct verdict {
	uint64_t wrong_ns; /* given to a root beyond what that root really caused */
	uint64_t unexplained_ns, lost_ns;
};

static enum sim_root root_of(const struct cause *cause)
{
	return cause->key.kind == CAUSE_CPU   ? COMPUTED :
	       cause->key.kind == WAKER_TIMER ? SLEPT :
						QUEUED;
}

/* A wait for a lock or a reply that is put down to its own timeout has no root at all. */
static bool is_timeout(const struct cause *cause)
{
	return cause->key.kind == WAKER_TIMER && last_standpoint(&cause->key)->kind != WAIT_SLEEP;
}

/* Runs it, and checks that no nanosecond is made or lost. */
static struct verdict judge(struct sim *sim)
{
	struct verdict verdict = {};

	sim_run(sim);
	assert_true(sim->waited_ns > 0);
	assert_int_equal(sim->causes.ranked_ns + sim->causes.idle_ns, sim->waited_ns);
	for (const struct cause *cause = sim->causes.table; cause; cause = cause->hh.next) {
		uint64_t *left = &sim->truth[sim_number_of(cause->key.sleeper.comm)][sim_number_of(
			last_standpoint(&cause->key)->comm)][root_of(cause)];
		uint64_t right_ns = MIN(*left, cause->times.ns);

		assert_true(cause->times.max_ns <= cause->times.ns);
		if (cause->key.kind == WAKER_NONE || is_timeout(cause)) {
			verdict.unexplained_ns += cause->times.ns;
			verdict.lost_ns += streq(cause->key.name, CAUSE_LOST) ? cause->times.ns : 0;
			continue;
		}
		*left -= right_ns;
		verdict.wrong_ns += cause->times.ns - right_ns;
	}
	return verdict;
}

/* Only what is still going on at the end may be unexplained. */
static void check_exact(scene set_up, int timeout)
{
	for (int seed = 0; seed < SEEDS; seed++) {
		struct sim *sim = sim_new(set_up, seed);
		struct verdict verdict;

		sim->timeout = timeout;
		sim->cpus = timeout ? MOST_THREADS : sim->cpus;
		verdict = judge(sim);
		assert_int_equal(verdict.wrong_ns, 0);
		assert_int_equal(verdict.lost_ns, 0);
		assert_in_range(verdict.unexplained_ns, 0,
				sim->unknowable_ns + (uint64_t)sim->thread_count * 60 * TICK);
		sim_free(sim);
	}
}

static void each_tick_of_a_convoy_goes_to_the_holder_of_that_tick(UNUSED void **state)
{
	check_exact(convoy, 0);
}

static void locks_taken_under_locks_lead_on(UNUSED void **state)
{
	check_exact(nested_locks, 0);
}

static void clients_queue_at_a_pool_of_servers(UNUSED void **state)
{
	check_exact(server_pool, 0);
}

static void a_long_pipeline_leads_to_its_source(UNUSED void **state)
{
	check_exact(pipeline, 0);
}

static void false_wakeups_cut_no_chain(UNUSED void **state)
{
	check_exact(convoy, 7);
	check_exact(server_pool, 3);
}

/* Without a wakeup's record, who held a lock at that time is a guess, so no lock takes part here.
 */
static void lost_records_are_given_to_no_root(UNUSED void **state)
{
	for (int seed = 0; seed < 2 * SEEDS; seed++) {
		struct sim *sim = sim_new(seed % 2 ? server_pool : pipeline, seed);
		struct verdict verdict;

		sim->lose_one_in = 3 + seed;
		verdict = judge(sim);
		assert_int_equal(verdict.wrong_ns, 0);
		assert_true(verdict.lost_ns > 0);
		sim_free(sim);
	}
}

static void lost_records_of_a_convoy_lose_no_time(UNUSED void **state)
{
	for (int seed = 0; seed < SEEDS; seed++) {
		struct sim *sim = sim_new(convoy, seed);
		struct verdict verdict;

		sim->lose_one_in = 10;
		verdict = judge(sim);
		assert_true(verdict.lost_ns > 0);
		assert_in_range(verdict.wrong_ns, 0, sim->waited_ns / 20);
		sim_free(sim);
	}
}

static void a_lock_without_an_address_is_known_by_being_handed_on(UNUSED void **state)
{
	for (int seed = 0; seed < SEEDS; seed++) {
		struct sim *sim = sim_new(convoy, seed);
		uint64_t truth[SIM_ROOTS] = {}, found[SIM_ROOTS] = {};

		sim->hide_addresses = true;
		sim_run(sim);
		for (const struct cause *cause = sim->causes.table; cause; cause = cause->hh.next) {
			found[root_of(cause)] +=
				cause->key.kind == WAKER_NONE ? 0 : cause->times.ns;
			assert_true(cause->key.hop_count <= 1);
		}
		for (int i = 0; i < sim->thread_count * sim->thread_count; i++)
			for (int root = 0; root < SIM_ROOTS; root++)
				truth[root] += sim->truth[i / sim->thread_count]
							 [i % sim->thread_count][root];
		for (int root = 0; root < SIM_ROOTS; root++)
			assert_true(found[root] <= truth[root]);
		sim_free(sim);
	}
}

/* Each wait spans hundreds of the server's own. */
static void long_waits(struct sim *sim)
{
	sim_add(sim, SCRIPT({ TAKE, 0 }, { COMPUTE, 2 }, { SLEEP, 2 }, { REPLY, 0 }));
	for (int i = 0; i < 150; i++)
		sim_add(sim, SCRIPT({ POST, 0 }, { AWAIT_REPLY, 0 }));
}

static void a_small_budget_is_kept_and_its_estimates_are_told(UNUSED void **state)
{
	struct sim *sim = sim_new(long_waits, 1);
	struct verdict verdict;

	sim->ticks = 8000;
	sim->budget = 1 << 19;
	sim->has_sleeper = true;
	verdict = judge(sim);
	assert_in_range(sim->past.tracks.bytes, 1, 3 * sim->budget);
	assert_true(sim->causes.estimated_ns > 0);
	assert_true(verdict.wrong_ns <= sim->causes.estimated_ns);
	assert_true(sim->causes.estimated_ns < sim->waited_ns / 8);
	sim_free(sim);
}

static void forgetting_what_no_wait_can_reach_changes_nothing(UNUSED void **state)
{
	for (int seed = 0; seed < SEEDS; seed++) {
		struct sim *sim = sim_new(seed % 2 ? server_pool : convoy, seed);
		struct verdict verdict;

		sim->budget = 1 << 16;
		verdict = judge(sim);
		assert_int_equal(verdict.lost_ns, 0);
		assert_true(verdict.wrong_ns <= sim->causes.estimated_ns);
		sim_free(sim);
	}
}

static void mark_site(void *site)
{
	site_mark(site);
}

/* No budget can be met, so it sweeps again and again. The sanitizer sees a site that was freed. */
static void what_the_caller_holds_outlasts_every_sweep(UNUSED void **state)
{
	struct past *past = xnew(struct past);
	struct site *held;
	size_t sites;

	past_init(past, 0, 1);
	held = cast_root(&past->cast, WAKER_IRQ, "held", NULL);
	sites = HASH_COUNT(past->cast.sites);
	cast_root(&past->cast, WAKER_IRQ, "let go", NULL);
	past_tidy(past, 0, mark_site, held);
	assert_int_equal(HASH_COUNT(past->cast.sites), sites);
	assert_string_equal(held->name, "held");
	past_free(past);
	free(past);
}

/* One item goes round, and each thread waits for it at one of many sites. */
static void ring(struct sim *sim)
{
	sim_add(sim, SCRIPT({ POST, 0 }, { AWAIT_REPLY, 0 }));
	for (int i = 0; i < 8; i++)
		sim_add(sim, SCRIPT({ TAKE, i }, { COMPUTE, 2 }, { POST, (i + 1) % 8 }));
}

static void chains_that_are_too_many_lose_hops_but_no_root(UNUSED void **state)
{
	struct sim *sim = sim_new(ring, 1);

	sim->ticks = 2500;
	sim->call_paths = 6;
	assert_int_equal(judge(sim).wrong_ns, 0);
	assert_in_range(HASH_COUNT(sim->causes.table), 100, 20000);
	sim_free(sim);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_tick_of_a_convoy_goes_to_the_holder_of_that_tick),
		cmocka_unit_test(locks_taken_under_locks_lead_on),
		cmocka_unit_test(clients_queue_at_a_pool_of_servers),
		cmocka_unit_test(a_long_pipeline_leads_to_its_source),
		cmocka_unit_test(false_wakeups_cut_no_chain),
		cmocka_unit_test(lost_records_are_given_to_no_root),
		cmocka_unit_test(lost_records_of_a_convoy_lose_no_time),
		cmocka_unit_test(a_lock_without_an_address_is_known_by_being_handed_on),
		cmocka_unit_test(chains_that_are_too_many_lose_hops_but_no_root),
		cmocka_unit_test(forgetting_what_no_wait_can_reach_changes_nothing),
		cmocka_unit_test(what_the_caller_holds_outlasts_every_sweep),
		cmocka_unit_test(a_small_budget_is_kept_and_its_estimates_are_told),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
