/*
 * stall naps: sleeps for two seconds, and prints how long it was blocked.
 * stall shifts: computes and sleeps in turn, until it is killed.
 * stall volley SECONDS [PAUSE_US [DEPTH]]: two threads on one CPU pass a byte, and print their time
 * off the CPU. They pause after every hundred round trips, and work DEPTH frames further down.
 * stall hiccups: the same, but every so often one takes a long nap. It prints their length.
 */
#include <inttypes.h>

#include "../offwake/claim.h"

#define NAPS 10
#define NAP_NS (200 * MS)
#define HICCUPS 3
#define HICCUP_NS (700 * MS)
#define SHIFT_NS (20 * MS)

static int there[2], back[2];
static int64_t answerer_off_ns;
static long depth;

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

FRAME static void descend(long frames, void (*leaf)(void))
{
	frames ? descend(frames - 1, leaf) : leaf();
}

FRAME static void stall_answer(void)
{
	char byte;

	while (read(there[0], &byte, 1) == 1)
		send_byte(back[1]);
}

static void *answer(void *unused)
{
	answerer_off_ns = -off_cpu_clock();
	descend(depth, stall_answer);
	answerer_off_ns += off_cpu_clock();
	return unused;
}

FRAME static void serve(void)
{
	for (int trip = 0; trip < 100; trip++) {
		send_byte(there[1]);
		receive_byte(back[0]);
	}
}

static void serve_for(int64_t ns, long pause_us)
{
	for (int64_t end = now_ns() + ns; now_ns() < end;) {
		descend(depth, serve);
		if (pause_us)
			pause_ns(1000 * pause_us);
	}
}

static pthread_t start_partner(void)
{
	MUST(pipe(there) == 0 && pipe(back) == 0);
	stay_on_this_cpu();
	return start_thread_at(answer, NULL);
}

static void dismiss(pthread_t partner)
{
	close(there[1]);
	pthread_join(partner, NULL);
}

static void volley(long seconds, long pause_us)
{
	int64_t before = off_cpu_clock();
	pthread_t partner = start_partner();

	serve_for(seconds * 1000 * MS, pause_us);
	dismiss(partner);
	printf("{\"off_cpu_ns\": %" PRId64 "}\n", off_cpu_clock() - before + answerer_off_ns);
}

static void hiccups(void)
{
	pthread_t partner = start_partner();
	int64_t napped_ns = 0;

	for (int i = 0; i < HICCUPS; i++) {
		serve_for(NAP_NS, 0);
		napped_ns -= now_ns();
		stall_nap(HICCUP_NS);
		napped_ns += now_ns();
	}
	dismiss(partner);
	printf("{\"naps\": %d, \"napped_ns\": %" PRId64 "}\n", HICCUPS, napped_ns);
}

int main(int argc, char **argv)
{
	MUST(argc > 1);
	depth = number_argument(argc, argv, 4, 0);
	gate("ready");
	while (strcmp(argv[1], "shifts") == 0) {
		stall_compute();
		stall_nap(SHIFT_NS);
	}
	if (strcmp(argv[1], "volley") == 0)
		volley(number_argument(argc, argv, 2, 1), number_argument(argc, argv, 3, 0));
	else if (strcmp(argv[1], "hiccups") == 0)
		hiccups();
	else
		naps();
	gate("done");
	return 0;
}
