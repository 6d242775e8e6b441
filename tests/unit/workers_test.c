/* A kernel worker's other jobs are not blamed for a wait that it ends. Times are in nanoseconds. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/util.h"
#include "waits/causes/workers.h"

#define START 1000
#define END 2000

static struct thread *thread_named(struct past *past, uint32_t tid, const char *name)
{
	return past_thread(past, &(struct identity){ actor_key_of(tid, tid, 0, name), tid, false });
}

/* A wait that no thread ends is ended by a timer. */
static void tell(struct past *past, enum wait_kind kind, struct wait_event event)
{
	struct cast *cast = &past->cast;
	struct actor *actor = event.thread->track->actor;
	const struct stack_frame *frame = frame_intern(
		&cast->pool, (struct stack_frame){ .name = actor->role, .kind = FRAME_UNNAMED });

	event.site =
		cast_site(cast, &(struct site){ .kind = kind,
						.name = actor->role,
						.user = stack_intern(&cast->pool, &frame, 1) });
	event.root = event.waker ? NULL : cast_root(cast, WAKER_TIMER, "timer", NULL);
	event.waker_switches = event.waker ? event.waker->switches : 0;
	event.switches = event.thread->switches + 1;
	event.ran = event.woken;
	event.counted = event.traced = true;
	ledger_add_summed(&past->ledger, event.site, actor, event.thread->tid,
			  &(struct cause_times){ .ns = event.woken - event.began, .count = 1 });
	past_add_wait(past, &event);
}

static struct past past;
static struct thread *reader, *worker, *typist, *bystander;

static int set_up(UNUSED void **state)
{
	past_init(&past, START, 1U << 30);
	reader = thread_named(&past, 10, "reader");
	worker = thread_named(&past, 11, "worker");
	typist = thread_named(&past, 12, "typist");
	bystander = thread_named(&past, 13, "bystander");
	worker->of_kernel = true;
	return 0;
}

static int tear_down(UNUSED void **state)
{
	past_free(&past);
	return 0;
}

static void wait_for(struct thread *thread, enum wait_kind kind, uint64_t began, uint64_t woken,
		     struct thread *waker)
{
	tell(&past, kind,
	     (struct wait_event){
		     .thread = thread, .began = began, .woken = woken, .waker = waker });
}

/* The job that ends the reader's next wait. Without a giver, it came from the disk. */
static void give_job(struct thread *giver, uint64_t time)
{
	workers_note_job(
		&past,
		&(struct job_event){ .waiter = reader,
				     .worker = worker,
				     .switches = reader->switches + 1,
				     .began = START,
				     .given = time,
				     .root = giver ? NULL :
						     cast_root(&past.cast, WAKER_IRQ, "disk", NULL),
				     .giver = giver });
}

/* Ends the trace, and returns the reader's time whose last hop or whose root has this name. */
static uint64_t time_put_down_to(const char *name)
{
	struct causes causes = {};
	uint64_t ns = 0;

	past.end = END;
	past_report(&past, END, &causes, 0);
	for (const struct cause *cause = causes.table; cause; cause = cause->hh.next)
		if (streq(cause->key.sleeper.comm, "reader") &&
		    (streq(last_standpoint(&cause->key)->comm, name) ||
		     streq(cause->key.name, name)))
			ns += cause->times.ns;
	causes_clear(&causes);
	return ns;
}

static void a_job_from_a_timer_in_the_middle_of_the_wait(UNUSED void **state)
{
	wait_for(worker, WAIT_IDLE, START, 1700, NULL);
	wait_for(typist, WAIT_SLEEP, START, END, NULL);
	wait_for(worker, WAIT_IDLE, 1750, END, typist);
	wait_for(reader, WAIT_PIPE, START, END, worker);
	assert_int_equal(time_put_down_to("typist"), 1000);
}

static void so_too_if_the_reader_timed_out_after_that_job(UNUSED void **state)
{
	wait_for(worker, WAIT_IDLE, START, 1200, NULL);
	wait_for(reader, WAIT_POLL, START, 1500, NULL);
	wait_for(typist, WAIT_SLEEP, START, END, NULL);
	wait_for(worker, WAIT_IDLE, 1250, END, typist);
	wait_for(reader, WAIT_POLL, 1500, END, worker);
	assert_int_equal(time_put_down_to("typist"), 1000);
}

static void a_worker_that_a_timer_has_woken_takes_the_job(UNUSED void **state)
{
	wait_for(typist, WAIT_SLEEP, START, 1900, NULL);
	wait_for(worker, WAIT_IDLE, START, 1890, NULL);
	give_job(typist, 1900);
	wait_for(reader, WAIT_PIPE, START, END, worker);
	assert_int_equal(time_put_down_to("typist"), 900);
}

static void one_that_a_process_has_woken_takes_that_of_an_interrupt(UNUSED void **state)
{
	wait_for(bystander, WAIT_SLEEP, START, 1800, NULL);
	wait_for(worker, WAIT_IDLE, START, 1800, bystander);
	give_job(NULL, 1900);
	wait_for(reader, WAIT_PIPE, START, END, worker);
	assert_int_equal(time_put_down_to("disk"), 900);
}

static void a_job_from_before_the_workers_last_sleep_is_done(UNUSED void **state)
{
	wait_for(bystander, WAIT_SLEEP, START, 1200, NULL);
	wait_for(worker, WAIT_IDLE, START, 1200, bystander);
	wait_for(typist, WAIT_SLEEP, START, END, NULL);
	wait_for(worker, WAIT_IDLE, 1250, END, typist);
	give_job(bystander, 1200);
	wait_for(reader, WAIT_PIPE, START, END, worker);
	assert_int_equal(time_put_down_to("typist"), 1000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_job_from_a_timer_in_the_middle_of_the_wait),
		TEST(so_too_if_the_reader_timed_out_after_that_job),
		TEST(a_worker_that_a_timer_has_woken_takes_the_job),
		TEST(one_that_a_process_has_woken_takes_that_of_an_interrupt),
		TEST(a_job_from_before_the_workers_last_sleep_is_done),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
