/*
 * rally [TRIPS [PATHS [WAY]]]: nothing but context switches. Two threads on one CPU pass a byte
 * back and forth, waiting and waking at the end of PATHS call paths in turn. WAY is pipe, unix or
 * tcp; or poll or epoll, which wait for a TCP connection and its listener.
 */

#include <inttypes.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "claim.h"

#define LAP_TRIPS 512

static long trips, paths;
static int64_t best_lap_ns = INT32_MAX; /* for one switch */
static int there[2], back[2];
static int listener, epolls[2];
static enum {
	PIPE,
	UNIX,
	TCP,
	POLL,
	EPOLL,
	WAYS
} way;

static void connect_ends(void)
{
	struct sockaddr_in inet = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	struct sockaddr_storage at = { .ss_family = AF_UNIX };
	socklen_t size = way == UNIX ? sizeof(at.ss_family) : sizeof(inet);

	if (way != UNIX)
		memcpy(&at, &inet, sizeof(inet));
	listener = socket(at.ss_family, SOCK_STREAM, 0);
	MUST(!bind(listener, (void *)&at, size) && !listen(listener, 1));
	size = sizeof(at);
	there[1] = back[0] = socket(at.ss_family, SOCK_STREAM, 0);
	MUST(!getsockname(listener, (void *)&at, &size) && !connect(there[1], (void *)&at, size));
	there[0] = back[1] = accept(listener, NULL, NULL);
	for (int i = 0; i < 2; i++) {
		struct epoll_event event = { .events = EPOLLIN };

		epolls[i] = epoll_create1(0);
		MUST(!epoll_ctl(epolls[i], EPOLL_CTL_ADD, listener, &event) &&
		     !epoll_ctl(epolls[i], EPOLL_CTL_ADD, i ? back[0] : there[0], &event));
	}
}

static void await_byte(int from)
{
	struct pollfd both[] = { { listener, POLLIN, 0 }, { from, POLLIN, 0 } };

	if (way == POLL)
		MUST(poll(both, 2, -1) == 1);
	else if (way == EPOLL)
		MUST(epoll_wait(epolls[from == back[0]], &(struct epoll_event){}, 1, -1) == 1);
}

FRAME static void serve(void)
{
	send_byte(there[1]);
	await_byte(back[0]);
	receive_byte(back[0]);
}

FRAME static void answer(void)
{
	await_byte(there[0]);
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
	static const char *const ways[] = { "pipe", "unix", "tcp", "poll", "epoll" };

	while (argc > 3 && way < WAYS && strcmp(argv[3], ways[way]) != 0)
		way++;
	trips = number_argument(argc, argv, 1, 100000);
	paths = number_argument(argc, argv, 2, 1);
	MUST(paths > 0 && way < WAYS && pipe(there) == 0 && pipe(back) == 0);
	if (way != PIPE)
		connect_ends();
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
