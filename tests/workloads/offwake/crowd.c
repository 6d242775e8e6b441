/*
 * Two spinners and a sleeper share one CPU. The spinners are preempted at any instruction, one in
 * the vDSO and one in a leaf function, and the sleeper's timer interrupts one of them.
 */

#include <inttypes.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/resource.h>

#include "claim.h"

#define MIN_PREEMPTIONS 40

struct member {
	const char *name;
	void (*work)(void);
	_Atomic pid_t tid;
	int64_t runq_ns;
};

static sem_t start, finish, never;
static _Atomic bool sleeper_finished;

static bool spun_enough(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return sleeper_finished && usage.ru_nivcsw >= MIN_PREEMPTIONS;
}

FRAME static void read_clock(void)
{
	struct timespec time;

	for (int i = 0; i < 20000; i++)
		clock_gettime(CLOCK_MONOTONIC, &time);
}

FRAME static void spin_in_vdso(void)
{
	while (!spun_enough())
		read_clock();
}

FRAME static void count_down(void)
{
	for (long i = 1000000; i > 0; i--)
		USE(i);
}

FRAME static void spin_in_leaf(void)
{
	while (!spun_enough())
		count_down();
}

/* A batch thread does not preempt when it wakes, so each wait has a part on the run queue. */
FRAME static void sleep_in_crowd(void)
{
	MUST(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }) == 0);
	for (int i = 0; i < 2 * ROUNDS; i++)
		doze();
	claim_dozes("timer", "...;doze;sleep_in_crowd;take_part;<root>");
	sleeper_finished = true;
}

/* The threads sleep when the trace starts and ends, so the scheduler counts the same span. */
FRAME static void *take_part(void *argument)
{
	struct member *member = argument;

	name_thread(member->name);
	member->tid = gettid();
	sem_wait(&start);
	member->work();
	sem_post(&finish);
	sem_wait(&never);
	return NULL;
}

int main(void)
{
	static struct member members[] = {
		{ .name = "vdso", .work = spin_in_vdso },
		{ .name = "leaf", .work = spin_in_leaf },
		{ .name = "sleeper", .work = sleep_in_crowd },
	};
	struct member *member, *const end = members + COUNT_OF(members);

	MUST(!sem_init(&start, 0, 0) && !sem_init(&finish, 0, 0) && !sem_init(&never, 0, 0));
	stay_on_this_cpu();
	for (member = members; member < end; member++) {
		start_thread_at(take_part, member);
		while (!member->tid)
			pause_ns(MS);
		await_asleep(member->tid);
		member->runq_ns = schedstat_runq_ns(member->tid);
	}
	gate("ready");

	for (member = members; member < end; member++)
		sem_post(&start);
	for (member = members; member < end; member++)
		sem_wait(&finish);
	for (member = members; member < end; member++) {
		await_asleep(member->tid);
		printf("{\"member\":\"%s\",\"tid\":%d,\"runq_ns\":%" PRId64 "}\n", member->name,
		       member->tid, schedstat_runq_ns(member->tid) - member->runq_ns);
	}
	gate("done");
	return 0;
}
