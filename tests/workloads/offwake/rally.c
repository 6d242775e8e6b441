/*
 * rally [TRIPS [PATHS]]: nothing but context switches. Two threads on one CPU pass a byte back and
 * forth, waiting and waking at the end of PATHS call paths in turn.
 */

#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "claim.h"

#define LAP_TRIPS 512

static long trips, paths;
static int64_t best_lap_ns = INT32_MAX; /* for one switch */
static int there[2], back[2];

FRAME static void serve(void)
{
	send_byte(there[1]);
	receive_byte(back[0]);
}

FRAME static void answer(void)
{
	receive_byte(there[0]);
	send_byte(back[1]);
}

static long switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* Ends a lap. Other work on the machine slows some laps down, and speeds none up. */
static void time_lap(void)
{
	static int64_t cpu_before;
	static long switches_before;
	int64_t cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	long count = switches();

	if (cpu_before && count > switches_before)
		best_lap_ns = MIN(best_lap_ns, (cpu - cpu_before) / (count - switches_before));
	cpu_before = cpu;
	switches_before = count;
}

FRAME static void *play(void *stroke)
{
	for (long trip = 0; trip < trips; trip++) {
		if (stroke == serve && trip % LAP_TRIPS == 0)
			time_lap();
		fan_out(trip % paths, stroke);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	trips = number_argument(argc, argv, 1, 100000);
	paths = number_argument(argc, argv, 2, 1);
	MUST(paths > 0 && pipe(there) == 0 && pipe(back) == 0);
	stay_on_this_cpu();
	gate("ready");

	long switches_before = switches();
	int64_t cpu_before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	pthread_t partner = start_thread_at(play, answer);
	play(serve);
	pthread_join(partner, NULL);
	printf("{\"rally\":%d,\"switches\":%ld,\"cpu_ns\":%" PRId64 ",\"best_lap_ns\":%" PRId64
	       "}\n",
	       getpid(), switches() - switches_before,
	       clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_before, best_lap_ns);
	gate("done");
	return 0;
}
