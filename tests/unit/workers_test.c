/* A kernel worker's other jobs are not blamed for a wait that it ends. Times are in nanoseconds. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/util.h"
#include "waits/causes/past.h"

#define START 1000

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

static void a_job_from_a_timer_in_the_middle_of_the_wait(UNUSED void **state)
{
	struct past past = {};
	struct causes causes = {};
	struct thread *reader, *worker, *typist;
	uint64_t from_typist_ns = 0;

	past_init(&past, START, 1U << 30);
	reader = thread_named(&past, 10, "reader");
	worker = thread_named(&past, 11, "worker");
	typist = thread_named(&past, 12, "typist");
	worker->of_kernel = true;
	tell(&past, WAIT_IDLE,
	     (struct wait_event){ .thread = worker, .began = START, .woken = 1700 });
	tell(&past, WAIT_SLEEP,
	     (struct wait_event){ .thread = typist, .began = START, .woken = 2000 });
	tell(&past, WAIT_IDLE,
	     (struct wait_event){
		     .thread = worker, .began = 1750, .woken = 2000, .waker = typist });
	tell(&past, WAIT_PIPE,
	     (struct wait_event){
		     .thread = reader, .began = START, .woken = 2000, .waker = worker });
	past.end = 2000;
	past_report(&past, 2000, &causes, 0);
	for (const struct cause *cause = causes.table; cause; cause = cause->hh.next)
		if (streq(cause->key.sleeper.comm, "reader") &&
		    streq(last_standpoint(&cause->key)->comm, "typist"))
			from_typist_ns += cause->times.ns;
	assert_int_equal(from_typist_ns, 1000);
	causes_clear(&causes);
	past_free(&past);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_job_from_a_timer_in_the_middle_of_the_wait),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
