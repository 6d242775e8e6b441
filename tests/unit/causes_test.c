#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "model/site.h"
#include "out/sentence.h"
#include "waits/rows.h"
#include "saved/frames.h"

static struct pool pool;

/* Leaf first. */
#define STACK(...) \
	stack_parse(&pool, (const char *[]){ __VA_ARGS__ }, \
		    ARRAY_SIZE(((const char *[]){ __VA_ARGS__ })), false)
#define NO_STACK stack_intern(&pool, NULL, 0)

static void kinds_come_from_the_stacks(UNUSED void **state)
{
	const struct stack *futex = STACK("schedule", "futex_wait_queue", "do_futex");
	const struct stack *epoll = STACK("schedule", "do_epoll_wait");
	const struct {
		const struct stack *user, *kernel;
		const char *kind;
	} cases[] = {
		{ STACK("__lll_lock_wait", "main"), futex, "lock" },
		{ STACK("pthread_cond_wait", "take_under_lock"), futex, "condition" },
		{ STACK("syscall", "wait_for_block", "read_clock"), futex, "condition" },
		{ STACK("__pthread_clockjoin_ex", "main"), futex, "child" },
		{ STACK("epoll_wait", "ProcSleep", "LockAcquire"), epoll, "lock" },
		{ STACK("epoll_wait", "aeMain"), epoll, "poll" },
		{ NO_STACK, STACK("io_schedule", "folio_wait_bit", "vfs_fsync"), "disk" },
		{ NO_STACK, STACK("io_schedule", "filemap_fault", "handle_mm_fault"),
		  "page_fault" },
		{ NO_STACK, STACK("rwsem_down_write_slowpath", "vfs_unlink"), "lock" },
		{ NO_STACK, STACK("sk_wait_data", "tcp_recvmsg"), "network" },
		{ NO_STACK, STACK("schedule", "anon_pipe_read"), "pipe" },
		{ NO_STACK, STACK("schedule", "do_nanosleep"), "sleep" },
		{ NO_STACK, STACK("schedule", "do_wait", "kernel_wait4"), "child" },
		{ NO_STACK, STACK("schedule", "__arm64_compat_sys_wait4"), "child" },
		{ NO_STACK, STACK("schedule", "__x64_sys_flock"), "lock" },
		{ STACK("pause", "main"), STACK("schedule", "__arm64_sys_ppoll"), "signal" },
		{ NO_STACK, STACK("__schedule", "schedule", "get_signal"), "stopped" },
		{ NO_STACK, STACK("schedule", "do_exit", "get_signal"), "other" },
		{ NO_STACK, STACK("schedule", "worker_thread", "kthread"), "idle" },
		{ NO_STACK, STACK("a", "b", "c", "process_one_work", "worker_thread"), "other" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(wait_kind_name(wait_kind_at(cases[i].user, cases[i].kernel)),
				    cases[i].kind);
}

static void own_code_is_past_the_runtime(UNUSED void **state)
{
	assert_string_equal(own_function(STACK("runtime.futex", "sync.(*Mutex).Lock", "main.save")),
			    "main.save");
	assert_string_equal(own_function(STACK("__read", "pthread_x", "app+0x12", "_start")),
			    "pthread_x");
	assert_null(own_function(STACK("__read", "_start")));
	assert_null(own_function(STACK("[lost]")));
}

static struct finding_party waiter(const char *comm, const struct stack *user, enum wait_kind kind)
{
	return (struct finding_party){
		.comm = comm, .user = user, .function = own_function(user), .kind = kind, .pid = 1
	};
}

static struct finding timed(struct finding_party sleeper, uint64_t ns)
{
	return (struct finding){ .sleeper = sleeper,
				 .kind = WAKER_TIMER,
				 .name = "timer",
				 .times.ns = ns,
				 .threads = 1 };
}

static void assert_sentence(const struct finding *finding, const char *expected)
{
	autofree char *sentence = NULL;
	struct causes causes = {};

	causes_add(&causes, finding);
	causes_rank(&causes, 3 * NS_PER_S, 0);
	assert_int_equal(causes.ranked.len, 1);
	sentence = cause_sentence(causes.ranked.at[0]);
	assert_string_equal(sentence, expected);
	causes_clear(&causes);
}

static void a_chain_reads_as_a_sentence(UNUSED void **state)
{
	struct finding finding = timed(waiter("client", STACK("ask"), WAIT_PIPE), 2 * NS_PER_S);

	finding.hops[finding.hop_count++] = waiter("middle", STACK("pass_on"), WAIT_PIPE);
	finding.hops[finding.hop_count++] = waiter("backend", STACK("look_up"), WAIT_SLEEP);
	assert_sentence(&finding,
			"client waited 2.00 s (100%) in ask, for middle, which waited for "
			"backend, which slept on a timer in look_up.");
	finding.hops[0].comm = finding.hops[1].comm = "client";
	finding.hops[1].pid = 7;
	finding.sleeper.kind = WAIT_LOCK;
	finding.behind = 6.6;
	assert_sentence(&finding, "client waited 2.00 s (100%) in ask, behind 7 others, for a lock "
				  "held by another client thread, which waited for client (pid 7), "
				  "which slept on a timer in look_up.");
}

static void one_function_is_told_apart_by_its_callers(UNUSED void **state)
{
	const struct stack *stacks[] = {
		STACK("poll", "await", "latch", "app+0x10", "flush", "main"),
		STACK("poll", "await", "latch", "vacuum", "main"), STACK("poll", "nap", "main")
	};
	struct causes causes = {};

	for (size_t i = 0; i < ARRAY_SIZE(stacks); i++) {
		struct finding finding =
			timed(waiter("server", stacks[i], WAIT_SLEEP), 30 - 10 * i);

		causes_add(&causes, &finding);
	}
	causes_rank(&causes, 100, 0);
	assert_int_equal(causes.ranked.len, 3);
	assert_string_equal(causes.ranked.at[0]->caller, "flush");
	assert_string_equal(causes.ranked.at[1]->caller, "vacuum");
	assert_null(causes.ranked.at[2]->caller);
	causes_clear(&causes);
}

static bool is_taken_for_idle(const struct finding *finding)
{
	struct causes causes = {};
	bool idle;

	causes_add(&causes, finding);
	causes_rank(&causes, NS_PER_S, 0);
	idle = causes.idle.len;
	causes_clear(&causes);
	return idle;
}

static void a_pool_is_idle_and_queued_clients_are_not(UNUSED void **state)
{
	struct finding many = timed(waiter("worker", STACK("take"), WAIT_POLL), 8 * NS_PER_S);

	many.threads = 8;
	many.hops[many.hop_count++] = waiter("other", STACK("nap"), WAIT_SLEEP);
	assert_true(is_taken_for_idle(&many));
	many.behind = 7;
	assert_false(is_taken_for_idle(&many));
	many.on_one_object = true;
	assert_true(is_taken_for_idle(&many));
	many.aim = AIM_OUTPUT;
	assert_false(is_taken_for_idle(&many));
}

static void ranking_loses_no_time(UNUSED void **state)
{
	static const char *const names[] = { "a", "b", "c" };
	unsigned short seed[3] = { 1 };
	struct causes causes = {};
	uint64_t given = 0;

	for (int i = 0; i < 2000; i++) {
		struct finding finding =
			timed(waiter("x", STACK("wait"), i % 2 ? WAIT_LOCK : WAIT_IDLE),
			      nrand48(seed) % 2000);

		for (long hops = nrand48(seed) % 4; hops; hops--)
			finding.hops[finding.hop_count++] =
				waiter(names[nrand48(seed) % 3], STACK(names[i % 3]), WAIT_PIPE);
		finding.kind = finding.hop_count && i % 5 ? CAUSE_CPU : WAKER_TIMER;
		causes_add(&causes, &finding);
		given += finding.times.ns;
	}
	causes_rank(&causes, given / 4, 0);
	assert_int_equal(causes.ranked_ns + causes.idle_ns, given);
	for (int idle = 0; idle < 2; idle++) {
		const cause_list *list = idle ? &causes.idle : &causes.ranked;
		story_list stories = stories_of(list);

		assert_in_range(stories.len, 1, list->len - 1);
		vec_each(story, &stories)
			given -= story->ns;
		stories_free(&stories);
	}
	assert_int_equal(given, 0);
	causes_clear(&causes);
}

#define THREADS 3

static void sum_by_thread(const struct wait_rows *rows, struct wait_sums *sums)
{
	for (const struct raw_row *row = rows->table; row; row = row->hh.next) {
		bool waits = row->who.sleeper.kind == ROW_WAIT;
		struct wait_sums part = row->sums;

		part.count = waits ? part.count : 0;
		wait_sums_add(&sums[2 * row->who.sleeper.tid + waits], &part);
	}
}

static void weighing_keeps_each_threads_totals(UNUSED void **state)
{
	unsigned short seed[3] = { 2 };

	for (int round = 0; round < 200; round++) {
		struct wait_sums before[2 * THREADS] = {}, after[2 * THREADS] = {};
		struct wait_rows rows = {};

		for (int i = 0; i < round % 40; i++) {
			struct wait_total total = {
				.sums = { 1 + nrand48(seed) % 9, nrand48(seed), nrand48(seed) % 3,
					  0 },
				.sleeper = { .tid = nrand48(seed) % THREADS,
					     .kind = nrand48(seed) % 3,
					     .user_stack = STACK_SKIPPED + nrand48(seed) % 4 },
			};

			total.sleeper.drawn = total.sleeper.user_stack == STACK_SKIPPED || i % 2;
			if (total.sleeper.kind == ROW_SAMPLE)
				total.sums = (struct wait_sums){ .count = total.sums.count };
			if (total.sleeper.kind == ROW_ON_CPU)
				total.sums.count = 0;
			if (total.sleeper.kind != ROW_WAIT)
				total.sleeper.user_stack++;
			wait_rows_add(&rows, &total, NULL, 0);
		}
		sum_by_thread(&rows, before);
		wait_rows_weigh(&rows);
		sum_by_thread(&rows, after);
		assert_memory_equal(before, after, sizeof(before));
		wait_rows_clear(&rows);
	}
}

static void running_time_follows_the_samples(UNUSED void **state)
{
	const struct wait_total totals[] = {
		{ .sums.blocked_ns = 1000, .sleeper.kind = ROW_ON_CPU },
		{ .sums.count = 3, .sleeper = { .kind = ROW_SAMPLE, .user_stack = 100 } },
		{ .sums.count = 1, .sleeper = { .kind = ROW_SAMPLE, .user_stack = 101 } },
		{ .sums.count = 5, .sleeper = { .kind = ROW_SAMPLE, .user_stack = 100, .tid = 2 } },
	};
	const uint64_t expected[] = { 0, 750, 250, 0 };
	struct wait_rows rows = {};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(totals); i++)
		wait_rows_add(&rows, &totals[i], NULL, 0);
	wait_rows_weigh(&rows);
	i = 0;
	for (const struct raw_row *row = rows.table; row && i < ARRAY_SIZE(expected);
	     row = row->hh.next)
		assert_int_equal(row->sums.blocked_ns, expected[i++]);
	assert_int_equal(i, ARRAY_SIZE(expected));
	wait_rows_clear(&rows);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kinds_come_from_the_stacks),
		cmocka_unit_test(own_code_is_past_the_runtime),
		cmocka_unit_test(a_chain_reads_as_a_sentence),
		cmocka_unit_test(one_function_is_told_apart_by_its_callers),
		cmocka_unit_test(a_pool_is_idle_and_queued_clients_are_not),
		cmocka_unit_test(ranking_loses_no_time),
		cmocka_unit_test(weighing_keeps_each_threads_totals),
		cmocka_unit_test(running_time_follows_the_samples),
	};
	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	pool_free(&pool);
	return failed;
}
