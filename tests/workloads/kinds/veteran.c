/*
 * A thread that has computed for long, and whose last run was short. Then, by the argument:
 *
 *	sleeps		it falls asleep for good, between the two times that are printed
 *	renames		it takes the name `newcomer` and ends, and prints how long that last run was
 */
#include <pthread.h>
#include <sys/prctl.h>

#include "asleep.h"

#define PAST_NS (400 * MS)

static _Atomic int64_t last_run_began;
static _Atomic pid_t veteran;

static void *live(void *renames)
{
	int64_t before;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < PAST_NS)
		continue;
	before = now_ns();
	usleep(10000);
	last_run_began = before + 10 * MS;
	veteran = gettid();
	prctl(PR_SET_NAME, renames ? "newcomer" : "retired");
	while (!renames)
		pause();
	return NULL;
}

int main(int argc, char **argv)
{
	void *renames = argc > 1 && !strcmp(argv[1], "renames") ? argv : NULL;
	pthread_t thread;

	if (renames)
		gate("ready");
	MUST(!pthread_create(&thread, NULL, live, renames));
	if (renames) {
		pthread_join(thread, NULL);
	} else {
		while (!veteran)
			usleep(10000);
		await_state(veteran, "S");
	}
	printf("{\"from_ns\": %lld, \"to_ns\": %lld, \"epoch_ns\": %lld}\n",
	       (long long)last_run_began, (long long)now_ns(),
	       (long long)(clock_ns(CLOCK_REALTIME) - now_ns()));
	if (!renames) {
		/* An estimate that is late by the thread's past must not be cut short by the
		 * present. */
		usleep(PAST_NS / 1000);
		gate("ready");
	}
	gate("done");
}
