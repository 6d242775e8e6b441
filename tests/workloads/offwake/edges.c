/*
 * edges [MILLISECONDS]: waits that cross the edges of the trace. Two threads are asleep before it
 * starts. One stays so. The other is woken, dozes that long, and is asleep again at the end.
 */

#include <inttypes.h>
#include <semaphore.h>

#include "claim.h"

#define MARGIN_NS (400 * MS)

static sem_t alarm_clock, dozed, never;
static _Atomic pid_t last_started;
static int64_t middle_ns;

FRAME static void *throughout(void *unused)
{
	last_started = gettid();
	sem_wait(&never);
	return unused;
}

FRAME static void at_start(void)
{
	sem_wait(&alarm_clock);
}

FRAME static void at_end(void)
{
	sem_wait(&never);
}

FRAME static void *restless(void *unused)
{
	doze_ns = middle_ns;
	last_started = gettid();
	at_start();
	doze();
	claim_dozes("middle", "...;doze;restless;<root>");
	sem_post(&dozed);
	at_end();
	return unused;
}

FRAME static void ring(void)
{
	sem_post(&alarm_clock);
}

static pid_t start_asleep(void *(*function)(void *))
{
	last_started = 0;
	start_thread_at(function, NULL);
	while (!last_started)
		pause_ns(MS);
	await_asleep(last_started);
	return last_started;
}

int main(int argc, char **argv)
{
	MUST(!sem_init(&alarm_clock, 0, 0) && !sem_init(&dozed, 0, 0) && !sem_init(&never, 0, 0));
	middle_ns = number_argument(argc, argv, 1, ROUNDS * usual_doze_ns / MS) * MS;
	start_asleep(throughout);
	pid_t restless_tid = start_asleep(restless);
	gate("ready");

	int64_t began = now_ns();
	pause_ns(MARGIN_NS);
	int64_t rang = now_ns();
	ring();
	sem_wait(&dozed);
	await_asleep(restless_tid);
	int64_t asleep = now_ns();
	pause_ns(MARGIN_NS);
	int64_t ended = now_ns();

	/* The trace reaches further on both sides, so each is a least value. */
	printf("{\"edges\":%d,\"restless\":%d,\"at_start_ns\":%" PRId64 ",\"at_end_ns\":%" PRId64
	       ",\"throughout_ns\":%" PRId64 "}\n",
	       getpid(), restless_tid, rang - began, ended - asleep, ended - began);
	gate("done");
	return 0;
}
