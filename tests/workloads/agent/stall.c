/*
 * stall naps: sleeps for two seconds, and prints how long it was blocked.
 * stall shifts: computes and sleeps in turn, until it is killed.
 * stall volley SECONDS [PAUSE_US]: two threads on one CPU pass a byte, and print their time off the
 * CPU. They pause after every hundred round trips.
 */
#include <inttypes.h>

#include "../offwake/claim.h"

#define NAPS 10
#define NAP_NS (200 * MS)
#define SHIFT_NS (20 * MS)

static int there[2], back[2];
static int64_t answerer_off_ns;

static int64_t off_cpu_clock(void)
{
	return now_ns() - clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

FRAME static void stall_nap(int64_t ns)
{
	pause_ns(ns);
}

FRAME static void stall_compute(void)
{
	for (int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + SHIFT_NS;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (int i = 0; i < 10000; i++)
			USE(&i);
}

static void naps(void)
{
	int64_t before = off_cpu_clock() - schedstat_runq_ns(gettid());

	for (int i = 0; i < NAPS; i++)
		stall_nap(NAP_NS);
	printf("{\"blocked_ns\": %" PRId64 "}\n",
	       off_cpu_clock() - schedstat_runq_ns(gettid()) - before);
}

static void *answer(void *unused)
{
	char byte;

	answerer_off_ns = -off_cpu_clock();
	while (read(there[0], &byte, 1) == 1)
		send_byte(back[1]);
	answerer_off_ns += off_cpu_clock();
	return unused;
}

static void volley(long seconds, long pause_us)
{
	int64_t before = off_cpu_clock(), end = now_ns() + seconds * 1000 * MS;
	pthread_t partner;

	MUST(pipe(there) == 0 && pipe(back) == 0);
	stay_on_this_cpu();
	partner = start_thread_at(answer, NULL);
	while (now_ns() < end) {
		for (int trip = 0; trip < 100; trip++) {
			send_byte(there[1]);
			receive_byte(back[0]);
		}
		if (pause_us)
			pause_ns(1000 * pause_us);
	}
	close(there[1]);
	pthread_join(partner, NULL);
	printf("{\"off_cpu_ns\": %" PRId64 "}\n", off_cpu_clock() - before + answerer_off_ns);
}

int main(int argc, char **argv)
{
	MUST(argc > 1);
	gate("ready");
	while (strcmp(argv[1], "shifts") == 0) {
		stall_compute();
		stall_nap(SHIFT_NS);
	}
	if (strcmp(argv[1], "volley") == 0)
		volley(number_argument(argc, argv, 2, 1), number_argument(argc, argv, 3, 0));
	else
		naps();
	gate("done");
	return 0;
}
