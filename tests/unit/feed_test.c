/* Waits and copied stacks on their way from records to rows, without a kernel. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/util.h"
#include "waits/chains.h"
#include "waits/feed.h"

#define STORE_SIZE 16

static __u64 boundaries[BOUNDARY_SLOTS], reach_table[REACH_SLOTS];
static __u32 reach_clock;
static struct images images;
static struct stack_store store;
static struct copies copies;
static struct wait_namer namer;
static struct wait_feed feed;

static int set_up(UNUSED void **state)
{
	images = images_new((struct sym_paths){}, (struct memory_reader){}, false);
	store = store_new(&images, (struct kernel_namer){}, boundaries, STORE_SIZE);
	copies = copies_new(&store, NULL, (struct peeker){}, false);
	namer = wait_namer_new(&store, true, false);
	feed = wait_feed_new(&copies, &namer, NULL, false);
	return 0;
}

static int tear_down(UNUSED void **state)
{
	wait_feed_free(&feed);
	wait_namer_free(&namer);
	copies_free(&copies);
	store_free(&store);
	images_free(&images);
	return 0;
}

/* A copy whose walk has one frame, at `offset`, and no memory to go on with. Returns its id. */
static uint64_t send_copy(uint64_t time, uint32_t owner, uint64_t offset)
{
	static struct user_stack_record frames = { .header.kind = RECORD_COPY_FRAMES };
	const struct copy_record begin = { .header.kind = RECORD_COPY_BEGIN,
					   .id = copy_id(time, owner, ROLE_SLEEPER),
					   .purpose = { owner, ROLE_SLEEPER } };
	const struct record_header end = { .kind = RECORD_COPY_END };

	frames.frames[0] = (struct frame){ .image = 0x1000, .offset = offset };
	copies_receive(&copies, &begin, sizeof(begin));
	copies_receive(&copies, &frames, offsetof(struct user_stack_record, frames[1]));
	copies_receive(&copies, &end, sizeof(end));
	return begin.id;
}

static void send_wait(uint64_t stack, uint64_t ended_at, uint64_t blocked_ns, uint64_t runq_ns)
{
	wait_feed_receive(&feed, &(struct wait_record){ .ended_at = ended_at,
							.total.sums = { 1, blocked_ns, runq_ns,
									blocked_ns + runq_ns },
							.total.sleeper.user_stack = stack });
}

static uint64_t offset_of(const struct raw_row *row)
{
	return store_named(&store, row->who.sleeper.user_stack)->frames[0]->place.offset;
}

static void a_wait_finds_its_own_copy_after_a_later_one(UNUSED void **state)
{
	uint64_t first = send_copy(1, 7, 0x10), second = send_copy(2, 7, 0x20);

	send_wait(first, 100, 5, 0);
	send_wait(second, 200, 9, 0);
	assert_int_equal(HASH_COUNT(feed.rows.table), 2);
	for (const struct raw_row *row = feed.rows.table; row; row = row->hh.next)
		assert_int_equal(offset_of(row), row->sums.blocked_ns == 5 ? 0x10 : 0x20);
	assert_int_equal(copies.not_stored, 0);
}

static void a_copy_is_forgotten_unless_it_is_kept(UNUSED void **state)
{
	uint64_t kept = send_copy(1, 7, 0x10), dropped = send_copy(1, 8, 0x20);

	copies_forget_unused(&copies);
	copies_keep(&copies, kept);
	copies_forget_unused(&copies);
	assert_int_not_equal(copies_stack(&copies, kept), STACK_LOST);
	assert_int_equal(copies_stack(&copies, dropped), STACK_LOST);
	assert_int_equal(copies.not_stored, 1);
}

static void a_wait_past_the_reports_end_is_divided(UNUSED void **state)
{
	feed.report = &(struct report){ .start_ns = 0, .end_ns = 1000 };
	send_wait(STACK_NONE, 1030, 100, 20);
	assert_int_equal(feed.rows.table->sums.blocked_ns, 90);
	assert_int_equal(feed.rows.table->sums.runq_ns, 0);
	wait_feed_restart(&feed);
	assert_int_equal(feed.rows.table->sums.blocked_ns, 10);
	assert_int_equal(feed.rows.table->sums.runq_ns, 20);
}

static void journal(struct chains *chains, uint32_t tid, uint64_t began, uint64_t woken,
		    uint32_t waker)
{
	const struct journal_entry entry = {
		.kind = ENTRY_WAIT,
		.flags = tid == 1 ? ENTRY_COUNTED : 0,
		.began = began,
		.runnable = woken,
		.ran = woken,
		.sleeper.tid = tid,
		.waker = { .source = waker ? WAKE_TASK : WAKE_TIMER, .pid = waker, .tid = waker },
	};

	chains_receive(chains, &entry);
	if (tid == 1)
		wait_feed_add(&feed, &(struct wait_total){ { 1, woken - began, 0, woken - began },
							   entry.sleeper,
							   entry.waker });
}

static void a_chain_goes_as_far_as_waits_cover_half(UNUSED void **state)
{
	struct chains chains =
		chains_new(&copies, (struct reach){ reach_table, &reach_clock }, MAX_CHAIN);
	const struct raw_row *plain, *chained;

	journal(&chains, 3, 0, 90, 0);
	journal(&chains, 2, 5, 95, 3);
	journal(&chains, 1, 10, 100, 2);
	journal(&chains, 2, 180, 190, 3);
	journal(&chains, 1, 130, 200, 2);
	wait_rows_divide(&feed.rows, &chains.found);
	assert_int_equal(HASH_COUNT(feed.rows.table), 2);
	plain = feed.rows.table;
	chained = plain->hh.next;
	assert_int_equal(plain->sums.blocked_ns, 70);
	assert_int_equal(chained->sums.blocked_ns, 90);
	assert_int_equal(chained->who.link_count, 2);
	assert_int_equal(chained->who.links[0].tid, 3);
	assert_int_equal(chained->who.links[1].source, WAKE_TIMER);
	assert_int_equal(reach_table[3], reach_entry(3, 0));
	chains_free(&chains);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_wait_finds_its_own_copy_after_a_later_one, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_copy_is_forgotten_unless_it_is_kept, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_wait_past_the_reports_end_is_divided, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_chain_goes_as_far_as_waits_cover_half, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
