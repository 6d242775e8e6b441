/*
 * crowds SCENE: many threads at a time.
 *
 *	convoy [MS]	41 threads wait for a lock, which one holds for so long
 *	calm		threads that wait long or never, of which none is stalled
 *	saturated	a pool whose queue is never empty, and whose jobs are all quick
 *	storm [ROUNDS]	100 threads that wait 10 ms in each round, and once 300 ms
 */
#include <inttypes.h>
#include <semaphore.h>

#include "../why/work.h"

#define CONVOY 41
#define STORM 100
#define CLIENTS 8
#define SLOW_JOB_NS (90 * MS)

static pthread_mutex_t table_lock;
static pthread_barrier_t all_here;
static sem_t jobs, finished;
static int64_t calm_until;
static long rounds;

static FRAME void *read_table(void *unused)
{
	name_thread("reader");
	pthread_mutex_lock(&table_lock);
	pthread_mutex_unlock(&table_lock);
	return unused;
}

static FRAME void rebuild_table(int64_t ns)
{
	rest(ns);
}

static void convoy(int64_t ns)
{
	pthread_t threads[CONVOY];

	name_thread("rebuilder");
	pthread_mutex_lock(&table_lock);
	for (size_t i = 0; i < CONVOY; i++)
		threads[i] = start_thread_at(read_table, NULL);
	rebuild_table(ns);
	pthread_mutex_unlock(&table_lock);
	for (size_t i = 0; i < CONVOY; i++)
		pthread_join(threads[i], NULL);
}

static FRAME void *spin(void *unused)
{
	name_thread("spinner");
	pthread_barrier_wait(&all_here);
	while (now_ns() < calm_until)
		compute(MS);
	return unused;
}

static FRAME void *tick(void *unused)
{
	name_thread("ticker");
	pthread_barrier_wait(&all_here);
	while (now_ns() < calm_until)
		rest(250 * MS);
	return unused;
}

/* A hypervisor can make any job slow. Such a one is a true stall, and is printed. */
static FRAME void *work(void *job_ns)
{
	name_thread("worker");
	while (sem_wait(&jobs) == 0) {
		int64_t from = now_ns(), to;

		compute((intptr_t)job_ns);
		sem_post(&finished);
		to = now_ns();
		if (to - from >= SLOW_JOB_NS)
			dprintf(STDOUT_FILENO,
				"{\"tid\": %d, \"from_ns\": %" PRId64 ", \"to_ns\": %" PRId64 "}\n",
				gettid(), from, to);
	}
	return NULL;
}

static void calm(void)
{
	pthread_t spinner, ticker;

	calm_until = now_ns() + 1500 * MS;
	pthread_barrier_init(&all_here, NULL, 2);
	spinner = start_thread_at(spin, NULL);
	ticker = start_thread_at(tick, NULL);
	for (int i = 0; i < 4; i++)
		start_thread_at(work, (void *)MS);
	while (now_ns() < calm_until) {
		sem_post(&jobs);
		rest(150 * MS);
	}
	pthread_join(spinner, NULL);
	pthread_join(ticker, NULL);
}

static FRAME void *submit(void *unused)
{
	name_thread("client");
	while (now_ns() < calm_until) {
		sem_post(&jobs);
		sem_wait(&finished);
	}
	return unused;
}

/* The first jobs come one by one, so that the worker is seen to wait for them. */
static void saturated(void)
{
	pthread_t threads[CLIENTS];

	start_thread_at(work, (void *)(2 * MS));
	for (int i = 0; i < 5; i++) {
		rest(10 * MS);
		sem_post(&jobs);
		sem_wait(&finished);
	}
	calm_until = now_ns() + 1500 * MS;
	for (size_t i = 0; i < CLIENTS; i++)
		threads[i] = start_thread_at(submit, NULL);
	for (size_t i = 0; i < CLIENTS; i++)
		pthread_join(threads[i], NULL);
}

/* Nobody ever unlocks it, so each of these waits lasts as long as it is told to. */
static FRAME void time_out(int64_t ns)
{
	int64_t until = now_ns() + ns;

	pthread_mutex_clocklock(&table_lock, CLOCK_MONOTONIC,
				&(struct timespec){ until / (1000 * MS), until % (1000 * MS) });
}

static FRAME void *stall_often(void *number)
{
	name_thread("stormer");
	for (long round = 0; round < rounds; round++) {
		time_out(!number && round == rounds - 1 ? 300 * MS : 10 * MS);
		pause_ns(1000);
	}
	return NULL;
}

static void storm(void)
{
	pthread_t threads[STORM];

	pthread_mutex_lock(&table_lock);
	for (intptr_t i = 0; i < STORM; i++)
		threads[i] = start_thread_at(stall_often, (void *)i);
	for (size_t i = 0; i < STORM; i++)
		pthread_join(threads[i], NULL);
	printf("{\"stalls\": %ld}\n", STORM * rounds);
}

int main(int argc, char **argv)
{
	MUST(argc > 1 && !sem_init(&jobs, 0, 0) && !sem_init(&finished, 0, 0));
	rounds = number_argument(argc, argv, 2, 50);
	gate("ready");
	if (!strcmp(argv[1], "convoy"))
		convoy(number_argument(argc, argv, 2, 300) * MS);
	else if (!strcmp(argv[1], "calm"))
		calm();
	else if (!strcmp(argv[1], "saturated"))
		saturated();
	else
		storm();
	gate("done");
	return 0;
}
