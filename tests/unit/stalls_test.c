/* The finder of stalls on a seeded server whose requests have known lengths, and the percentiles.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "model/stall_tally.h"
#include "waits/stalls/account.h"
#include "waits/stalls/lanes.h"

#define SEEDS 40
#define REQUESTS 300
#define MIN_NS (100 * NS_PER_MS)
#define HOME_SPOT 7

struct span {
	enum stall_kind kind;
	uint64_t from, to;
};

struct server {
	struct past past;
	struct stall_finder finder;
	struct thread *thread;
	struct site *home, *disk, *interrupt;
	uint64_t now;
	uint32_t switches;
	unsigned int seed;
	VEC(struct span) told;
};

static void on_spell(void *context, const struct spell *spell)
{
	cleanup_with(stall_free) struct stall stall = {};
	struct server *server = context;
	uint64_t drawn_ns = 0;

	if (spell->idle)
		return;
	vec_push(&server->told, (struct span){ spell->kind, spell->from, spell->to });
	stall_account(&server->past, spell, NULL, &stall);
	assert_int_equal(stall.causes.ranked_ns, spell->to - spell->from);
	stall_draw_lanes(&server->past, spell, &stall);
	vec_each(segment, &stall.lanes.at[0].segments)
		drawn_ns += segment->duration_ns;
	assert_int_equal(stall.lanes.at[0].segments.at[0].start_ns + drawn_ns, spell->to);
}

static struct server *server_new(unsigned int seed)
{
	struct server *server = xnew(struct server);
	struct cast *cast = &server->past.cast;

	server->seed = seed;
	server->now = NS_PER_S;
	past_init(&server->past, server->now, SIZE_MAX / 2);
	server->finder = (struct stall_finder){
		.past = &server->past, .min_ns = MIN_NS, .found = on_spell, .context = server
	};
	server->thread = past_thread(
		&server->past, &(struct identity){ .actor = actor_key_of(1, 1, 1, "s"), .tid = 1 });
	server->home = cast_site(
		cast, &(struct site){ .kind = WAIT_NETWORK, .aim = AIM_ACCEPT, .name = "s" });
	server->disk = cast_site(cast, &(struct site){ .kind = WAIT_DISK, .name = "s" });
	server->interrupt = cast_root(cast, WAKER_IRQ, "card", NULL);
	return server;
}

static void server_free(struct server *server)
{
	stall_finder_free(&server->finder);
	past_free(&server->past);
	vec_free(&server->told);
	free(server);
}

/* Mostly short, and now and then as long as a stall or two. */
static uint64_t some_time(struct server *server)
{
	return 1 + (uint64_t)rand_r(&server->seed) %
			   (rand_r(&server->seed) % 12 ? 10 * NS_PER_MS : 3 * MIN_NS);
}

static struct span wait_at(struct server *server, struct site *site)
{
	struct wait_event event = { .thread = server->thread,
				    .switches = ++server->switches,
				    .began = server->now,
				    .site = site,
				    .root = server->interrupt,
				    .traced = true };

	event.woken = event.ran = server->now += some_time(server);
	past_add_wait(&server->past, &event);
	stall_finder_wait(&server->finder,
			  &(struct visit){ &event, site == server->home ? HOME_SPOT : 0, true });
	return (struct span){ STALL_WAIT, event.began, event.ran };
}

static void pass_home(struct server *server)
{
	past_add_sample(&server->past, server->thread, server->switches, server->now, NULL);
	stall_finder_passes(&server->finder, server->thread, HOME_SPOT, false, server->now,
			    server->now);
}

/* Returns the stall that it is, by the manual's words; else one of no length. */
static struct span serve_request(struct server *server)
{
	struct span whole = { STALL_BUSY, server->now, 0 }, longest = {};
	uint64_t ns;

	for (int waits = rand_r(&server->seed) % 3; waits; waits--) {
		struct span wait;

		server->now += some_time(server) / 8;
		wait = wait_at(server, server->disk);
		if (wait.to - wait.from > longest.to - longest.from)
			longest = wait;
	}
	whole.to = server->now += some_time(server);
	ns = whole.to - whole.from;
	if (longest.to - longest.from >= MAX(MIN_NS, ns - ns / 10))
		return longest;
	return ns >= MIN_NS ? whole : (struct span){};
}

static void each_slow_request_is_told_once_and_no_other(UNUSED void **state)
{
	size_t of_kind[2] = {};

	for (unsigned int seed = 0; seed < SEEDS; seed++) {
		struct server *server = server_new(seed);

		wait_at(server, server->home);
		for (int request = 0; request < REQUESTS; request++) {
			struct span stall = serve_request(server);

			if (rand_r(&server->seed) % 2)
				wait_at(server, server->home);
			else
				pass_home(server);
			assert_int_equal(server->told.len, stall.to != 0);
			vec_each(told, &server->told) {
				assert_int_equal(told->kind, stall.kind);
				assert_int_equal(told->from, stall.from);
				assert_int_equal(told->to, stall.to);
				of_kind[told->kind]++;
			}
			server->told.len = 0;
		}
		server_free(server);
	}
	assert_true(of_kind[STALL_WAIT] > SEEDS && of_kind[STALL_BUSY] > SEEDS);
}

static void a_lost_wait_is_counted_and_is_no_stall(UNUSED void **state)
{
	struct server *server = server_new(1);

	wait_at(server, server->home);
	server->switches++;
	server->now += 5 * MIN_NS;
	wait_at(server, server->home);
	assert_int_equal(server->told.len, 0);
	assert_int_equal(server->finder.unseen, 1);
	server_free(server);
}

static void an_absence_is_told_only_if_passes_were_reported_for_most_of_it(UNUSED void **state)
{
	for (uint64_t tenths = 1; tenths < 10; tenths += 2) {
		struct server *server = server_new(1);

		wait_at(server, server->home);
		server->finder.passes_from = server->now + tenths * MIN_NS / 5;
		server->now += 2 * MIN_NS;
		pass_home(server);
		assert_int_equal(server->told.len, tenths <= 5);
		assert_int_equal(server->finder.unseen, tenths > 5);
		server_free(server);
	}
}

static int ascending(const void *a, const void *b)
{
	return compare(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void percentiles_are_within_a_64th_of_the_sorted_lengths(UNUSED void **state)
{
	static const struct stack no_stack = {};

	for (unsigned int seed = 0; seed < SEEDS; seed++) {
		unsigned int random = seed;
		size_t count = 1 + rand_r(&random) % 500;
		struct stall_tally tally = {};
		uint64_t lengths[500];

		for (size_t i = 0; i < count; i++) {
			lengths[i] = MIN_NS + ((uint64_t)rand_r(&random) << rand_r(&random) % 8);
			stall_tally_add(
				&tally,
				&(struct stall_place){ .key = 1, .comm = "s", .user = &no_stack },
				lengths[i]);
		}
		qsort(lengths, count, sizeof(*lengths), ascending);
		for (unsigned int percent = 1; percent <= 100; percent++) {
			uint64_t exact = lengths[(count * percent + 99) / 100 - 1];

			assert_in_range(place_percentile(tally.places, percent), exact,
					exact + exact / 64);
		}
		stall_tally_clear(&tally);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_slow_request_is_told_once_and_no_other),
		cmocka_unit_test(a_lost_wait_is_counted_and_is_no_stall),
		cmocka_unit_test(an_absence_is_told_only_if_passes_were_reported_for_most_of_it),
		cmocka_unit_test(percentiles_are_within_a_64th_of_the_sorted_lengths),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
