/*
 * stall naps: sleeps for two seconds, and prints how long it was blocked.
 * stall nap MS: the same, for its whole life, with one sleep of that length.
 * stall swarm THREADS: so many threads each sleep once and end. It prints the sum of their sleeps.
 * stall shifts: computes and sleeps in turn, until it is killed.
 * stall volley SECONDS [PAUSE_US]: two threads on one CPU pass a byte, and print their time off the
 * CPU. They pause after every hundred round trips.
 * stall hiccups: the same, but every so often one takes a long nap. It prints their length.
 * stall holdups: the same, with longer waits for a lock that the other thread keeps.
 * stall gauged PAUSE_US DEPTH: a volley without end, DEPTH frames further down. It keeps printing
 * what its switches take, and how fast the CPU is meanwhile.
 */
#include <inttypes.h>
#include <sys/resource.h>

#include "../offwake/claim.h"

#define NAPS 10
#define NAP_NS (200 * MS)
#define HICCUPS 3
#define HICCUP_NS (700 * MS)
#define HOLDUP_NS (1200 * MS)
#define SHIFT_NS (20 * MS)
#define SWARM_AT_ONCE 200
#define LAPS_IN_LINE 21
#define PASSES_IN_LAP 20

static int there[2], back[2];
static int64_t answerer_off_ns, answerer_runq_ns;
static long depth;
static pthread_mutex_t kept = PTHREAD_MUTEX_INITIALIZER;

static int64_t off_cpu_clock(void)
{
	return now_ns() - clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

FRAME static void stall_nap(int64_t ns)
{
	pause_ns(ns);
}

FRAME static void stall_try_lock(int64_t ns)
{
	int64_t end = clock_ns(CLOCK_REALTIME) + ns;

	MUST(pthread_mutex_timedlock(&kept,
				     &(struct timespec){ end / (1000 * MS), end % (1000 * MS) }));
}

FRAME static void stall_compute(void)
{
	for (int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + SHIFT_NS;
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (int i = 0; i < 10000; i++)
			USE(&i);
}

static void naps(int count, int64_t ns)
{
	int64_t before = off_cpu_clock() - schedstat_runq_ns(gettid());

	for (int i = 0; i < count; i++)
		stall_nap(ns);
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
	pthread_mutex_lock(&kept);
	descend(depth, stall_answer);
	answerer_off_ns += off_cpu_clock();
	answerer_runq_ns = schedstat_runq_ns(gettid());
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
	int64_t before = off_cpu_clock(), queued = schedstat_runq_ns(gettid());
	pthread_t partner = start_partner();

	serve_for(seconds * 1000 * MS, pause_us);
	dismiss(partner);
	printf("{\"off_cpu_ns\": %" PRId64 ", \"runq_ns\": %" PRId64 "}\n",
	       off_cpu_clock() - before + answerer_off_ns,
	       schedstat_runq_ns(gettid()) - queued + answerer_runq_ns);
}

/* Work like the volley's, but without a switch. */
static int64_t time_lap(const int own[2])
{
	int64_t began = now_ns();

	for (int pass = 0; pass < PASSES_IN_LAP; pass++) {
		send_byte(own[1]);
		receive_byte(own[0]);
	}
	return now_ns() - began;
}

static int shortest_first(const void *a, const void *b)
{
	int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;

	return (left > right) - (left < right);
}

/* A line has the time, the CPU time and switches so far, and the median of the latest laps. */
static void gauged(long pause_us, long frames)
{
	int64_t laps[LAPS_IN_LINE];
	struct rusage usage;
	int own[2];

	MUST(pipe(own) == 0);
	depth = frames;
	start_partner();
	for (;;) {
		for (int i = 0; i < LAPS_IN_LINE; i++) {
			descend(depth, serve);
			laps[i] = time_lap(own);
			if (pause_us)
				pause_ns(1000 * pause_us);
		}
		qsort(laps, LAPS_IN_LINE, sizeof(*laps), shortest_first);
		MUST(getrusage(RUSAGE_SELF, &usage) == 0);
		printf("%" PRId64 " %" PRId64 " %ld %" PRId64 "\n", now_ns(),
		       clock_ns(CLOCK_PROCESS_CPUTIME_ID), usage.ru_nvcsw + usage.ru_nivcsw,
		       laps[LAPS_IN_LINE / 2]);
		fflush(stdout);
	}
}

static void hiccups(void (*wait)(int64_t), int64_t ns)
{
	pthread_t partner = start_partner();
	int64_t napped_ns = 0, longest_ns = 0;

	for (int i = 0; i < HICCUPS; i++) {
		int64_t took;

		serve_for(NAP_NS, 0);
		took = -now_ns();
		wait(ns);
		took += now_ns();
		napped_ns += took;
		longest_ns = took > longest_ns ? took : longest_ns;
	}
	dismiss(partner);
	printf("{\"naps\": %d, \"napped_ns\": %" PRId64 ", \"longest_ns\": %" PRId64 "}\n", HICCUPS,
	       napped_ns, longest_ns);
}

static void *nap_once(void *unused)
{
	stall_nap(SHIFT_NS);
	return unused;
}

static void swarm(long count)
{
	pthread_t threads[SWARM_AT_ONCE];

	for (long i = 0; i < count + SWARM_AT_ONCE; i++) {
		if (i >= SWARM_AT_ONCE)
			pthread_join(threads[i % SWARM_AT_ONCE], NULL);
		if (i < count)
			threads[i % SWARM_AT_ONCE] = start_thread_at(nap_once, NULL);
	}
	printf("{\"asked_ns\": %" PRId64 "}\n", (int64_t)(count * SHIFT_NS));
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
	else if (strcmp(argv[1], "gauged") == 0)
		gauged(number_argument(argc, argv, 2, 0), number_argument(argc, argv, 3, 0));
	else if (strcmp(argv[1], "hiccups") == 0)
		hiccups(stall_nap, HICCUP_NS);
	else if (strcmp(argv[1], "holdups") == 0)
		hiccups(stall_try_lock, HOLDUP_NS);
	else if (strcmp(argv[1], "swarm") == 0)
		swarm(number_argument(argc, argv, 2, SWARM_AT_ONCE));
	else if (strcmp(argv[1], "nap") == 0)
		naps(1, number_argument(argc, argv, 2, 1) * MS);
	else
		naps(NAPS, NAP_NS);
	gate("done");
	return 0;
}
