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

static struct party party_of(const char *name, uint32_t tid)
{
	return (struct party){ name, STACK("wait", name), STACK("pipe_read"), 1, tid };
}

static void a_chain_reads_as_a_sentence(UNUSED void **state)
{
	const struct chain_step steps[] = {
		{ party_of("middle", 2), WAKER_TASK, STACK("middle_wait"), STACK("pipe_read"),
		  .running_ns = 60 * NS_PER_MS },
		{ party_of("backend", 3), WAKER_TASK, STACK("backend_sleep"), STACK("do_nanosleep"),
		  .running_ns = 0 },
		{ .waker = party_of("timer", 0), .kind = WAKER_TIMER },
	};
	struct wait_identity who = { .sleeper = party_of("client", 1), .state = "S" };
	autofree char *sentence = NULL;
	struct causes causes = {};

	who.sleeper.user = STACK("client_wait");
	causes_add(&causes, &who, &(struct wait_times){ .blocked_ns = 2060 * NS_PER_MS }, steps, 3);
	causes_rank(&causes, 3 * NS_PER_S, 0);
	assert_int_equal(causes.ranked.len, 2);
	sentence = cause_sentence(causes.ranked.at[0]);
	assert_string_equal(sentence,
			    "client waited 2.00 s (97%) in client_wait, for middle, which waited "
			    "for backend, which slept on a timer in backend_sleep.");
	causes_clear(&causes);
}

static void one_function_is_told_apart_by_its_callers(UNUSED void **state)
{
	const struct chain_step timer = { .waker = party_of("timer", 0), .kind = WAKER_TIMER };
	struct wait_identity who = { .sleeper = party_of("server", 1), .state = "S" };
	struct causes causes = {};

	who.sleeper.kernel = STACK("do_nanosleep");
	who.sleeper.user = STACK("poll", "await", "latch", "app+0x10", "flush", "main");
	causes_add(&causes, &who, &(struct wait_times){ .blocked_ns = 30 }, &timer, 1);
	who.sleeper.user = STACK("poll", "await", "latch", "vacuum", "main");
	causes_add(&causes, &who, &(struct wait_times){ .blocked_ns = 20 }, &timer, 1);
	who.sleeper.user = STACK("poll", "nap", "main");
	causes_add(&causes, &who, &(struct wait_times){ .blocked_ns = 10 }, &timer, 1);
	causes_rank(&causes, 100, 0);
	assert_int_equal(causes.ranked.len, 3);
	assert_string_equal(causes.ranked.at[0]->caller, "flush");
	assert_string_equal(causes.ranked.at[1]->caller, "vacuum");
	assert_null(causes.ranked.at[2]->caller);
	causes_clear(&causes);
}

static size_t random_chain(unsigned short seed[3], struct chain_step *steps)
{
	static const char *const names[] = { "a", "b", "c" };
	size_t count = 1 + nrand48(seed) % MAX_HOPS;

	for (size_t i = 0; i < count; i++) {
		bool last = i + 1 == count;

		steps[i] = (struct chain_step){
			.waker = party_of(names[nrand48(seed) % 3], 10 + i),
			.kind = last ? nrand48(seed) % WAKER_PREEMPTED : WAKER_TASK,
			.wait_user = last ? NULL : STACK("wait"),
			.wait_kernel = STACK("io_schedule"),
			.running_ns = nrand48(seed) % 200,
			.queued_ns = nrand48(seed) % 200,
			.throttled_ns = nrand48(seed) % 2,
			.elsewhere_ns = nrand48(seed) % 20,
		};
	}
	return count;
}

static void ranking_loses_no_time(UNUSED void **state)
{
	unsigned short seed[3] = { 1 };
	struct causes causes = {};
	uint64_t given = 0;

	for (int i = 0; i < 2000; i++) {
		struct wait_identity who = { .sleeper = party_of("x", 1 + i % 4), .state = "S" };
		struct wait_times times = { .blocked_ns = nrand48(seed) % 2000, .runq_ns = i % 7 };
		struct chain_step steps[MAX_HOPS];
		size_t count = random_chain(seed, steps);

		if (i % 2)
			who.sleeper.kernel = STACK("__mutex_lock");
		causes_add(&causes, &who, &times, steps, count);
		given += off_cpu_ns(&times);
	}
	causes_rank(&causes, given / 4, 0);
	vec_each(cause, &causes.ranked)
		given -= (*cause)->ns;
	vec_each(cause, &causes.idle)
		given -= (*cause)->ns;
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
			wait_rows_add(&rows, &total, NULL);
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
		wait_rows_add(&rows, &totals[i], NULL);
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
		cmocka_unit_test(ranking_loses_no_time),
		cmocka_unit_test(weighing_keeps_each_threads_totals),
		cmocka_unit_test(running_time_follows_the_samples),
	};
	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	pool_free(&pool);
	return failed;
}
