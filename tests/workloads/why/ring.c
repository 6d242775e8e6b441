/*
 * ring SECONDS RATE: threads on one CPU pass a byte round a ring, at RATE context switches a second
 * if the machine can make that many. Each waits at the end of several call paths in turn.
 */
#include <inttypes.h>
#include <sys/resource.h>

#include "work.h"

#define THREADS 8
#define PATHS 16
#define LAPS_BETWEEN_CHECKS 64

static int pipes[THREADS][2];
static __thread intptr_t place;

static FRAME void await_byte(void)
{
	MUST(get(pipes[place][0]));
}

static void *pass_on(void *number)
{
	name_thread("link");
	place = (intptr_t)number;
	for (unsigned int lap = 0;; lap++) {
		fan_out(lap % PATHS, await_byte);
		put(pipes[(place + 1) % THREADS][1]);
	}
	return NULL;
}

static long switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

int main(int argc, char **argv)
{
	int64_t length_ns = number_argument(argc, argv, 1, 1) * 1000 * MS, start_ns;
	long rate = number_argument(argc, argv, 2, 200000);

	MUST(rate > 0);
	stay_on_this_cpu();
	for (int i = 0; i < THREADS; i++)
		MUST(pipe(pipes[i]) == 0);
	for (intptr_t i = 1; i < THREADS; i++)
		start_thread_at(pass_on, (void *)i);
	gate("ready");
	for (start_ns = now_ns(); now_ns() - start_ns < length_ns;) {
		for (int lap = 0; lap < LAPS_BETWEEN_CHECKS; lap++) {
			put(pipes[1][1]);
			await_byte();
		}

		int64_t ahead_ns = switches() * 1000 * MS / rate - (now_ns() - start_ns);

		if (ahead_ns > 0)
			rest(ahead_ns);
	}
	printf("{\"switches\":%ld,\"ns\":%" PRId64 "}\n", switches(), now_ns() - start_ns);
	gate("done");
	return 0;
}
