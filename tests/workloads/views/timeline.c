/* Writes a timeline of made-up waits to stdout: the cases that a kernel cannot be asked for. */
#include "out/timeline.h"
#include "saved/frames.h"

static struct pool pool;

static struct party party(const char *name, uint32_t pid, uint32_t tid, const char *function)
{
	const char *frames[] = { function, "main" };

	return (struct party){ name, stack_parse(&pool, frames, function ? 2 : 0, false),
			       stack_intern(&pool, NULL, 0), pid, tid };
}

static const struct wait_identity *wait_of(struct party sleeper, enum waker_kind kind,
					   struct party waker)
{
	struct wait_identity who = { .sleeper = sleeper, .waker = waker, .waker_kind = kind };

	return intern_bytes(&pool, &who, sizeof(who));
}

int main(void)
{
	struct party reader = party("reader", 10, 11, "receive"),
		     writer = party("app", 10, 10, "send");
	struct party timer = party("timer", 0, 0, NULL), nobody = party("none", 0, 0, NULL);
	struct party stranger = party("a\n\xff", 0, 0, "x\ny");
	struct timeline *timeline = timeline_new(stdout);

	timeline_add_run(timeline, &reader, 100, 200);
	timeline_add_wait(timeline, wait_of(reader, WAKER_TASK, writer), 200, 300, 350);
	timeline_add_run(timeline, &reader, 340, 400);
	timeline_add_wait(timeline, wait_of(reader, WAKER_PREEMPTED, nobody), 400, 400, 450);
	/* Two CPUs' clocks may disagree, so this one begins before the last has ended. */
	timeline_add_wait(timeline, wait_of(reader, WAKER_TIMER, timer), 440, 500, 500);
	timeline_add_wait(timeline, wait_of(reader, WAKER_NONE, nobody), 600, 700, 700);
	/* Two threads of one name, outside the pid namespace. */
	timeline_add_wait(timeline, wait_of(stranger, WAKER_NONE, nobody), 100, 300, 300);
	timeline_add_wait(timeline, wait_of(stranger, WAKER_NONE, nobody), 200, 400, 400);
	timeline_add_wait(timeline, wait_of(stranger, WAKER_NONE, nobody), 500, 600, 600);
	timeline_name_processes(timeline);
	timeline_free(timeline);
	pool_free(&pool);
	return 0;
}
